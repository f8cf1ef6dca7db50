"""What a reply shows about whether its model thinks."""

from collections.abc import Sequence

from iqprobe.core.finding import Finding
from iqprobe.core.reply import Reply
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text


def shows_thinking(reply: Reply, findings: Sequence[Finding], dialects: tuple[Dialect, ...]) -> bool | None:
    """None if the reply does not tell.

    A reasoning parser takes all the output of a model that does not think for reasoning. So reasoning proves nothing
    unless an answer follows it, and a call that is the whole of it shows that the model does not think.
    """
    if any(finding.code == "THINK_IN_CONTENT" for finding in findings):
        return True
    if not (reply.reasoning or "").strip():
        return None
    if (reply.text or "").strip():
        return True
    if not any(finding.code == "CALL_IN_REASONING" for finding in findings):
        return None
    return bool(read_text(reply.reasoning or "", None, dialects).prose)
