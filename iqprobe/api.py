"""The library's few functions. They print nothing, and return findings for bad model output."""

from typing import Any, cast

from iqprobe.checks.judge import judge, judge_text
from iqprobe.checks.retry import write_retry_if_model_erred
from iqprobe.core.exchange import Exchange, Expect
from iqprobe.core.result import Result
from iqprobe.differ.changes import Diff
from iqprobe.differ.compare import compare


def check(
    body: bytes, request: dict[str, Any] | None = None, *, status: int = 200, expect: str | None = None
) -> Result:
    """Judge a response body, JSON or streamed, in any protocol. A call left in the text is a fault here.

    With the `request`, calls are checked against its tools. `expect` is "call" or "text".
    """
    if expect not in (None, "call", "text"):
        raise ValueError(f'expect is "call", "text" or None, not {expect!r}')
    return judge(Exchange(body, request, status, expect=cast(Expect | None, expect)))


def parse_text(text: str, tools: list[Any] | None = None, *, template: str | None = None) -> Result:
    """Read a model's own output in any known syntax: its calls, prose and reasoning. A call in the text is normal here.

    With the `tools`, raw values are typed by their schemas, and calls are checked against them.
    With the text of the model's chat `template`, its own syntax is learned, once, and tried first.
    """
    if template is not None:
        from iqprobe.templates.parse import judge_with_template

        return judge_with_template(text, tools, template)
    return judge_text(text, tools)


def retry_message(result: Result) -> str:
    """What to send the model after a failed turn: what it wrote, why that failed, and what to write.

    It is empty if there is no error, or if the model is not at fault.
    """
    return write_retry_if_model_erred(result)


def diff(a: bytes, b: bytes, *, values: bool = False) -> Diff:
    """Compare two response bodies: what is read from each, and their structure; with `values`, their values too."""
    return compare(Exchange(a), Exchange(b), values=values)
