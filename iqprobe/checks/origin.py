"""Allow for what a file can't show: it may not be a server's reply, and printing a reply loses part of it."""

import re

from iqprobe.checks.case import Case
from iqprobe.core.exchange import BARE_BODY, UNKNOWN_FORM
from iqprobe.core.finding import Finding

# The words that any protocol's reply has near its start, even if it is cut off or damaged.
_SIGNS_OF_A_REPLY = (b'"choices"', b'"candidates"', b'"object"', b'"model"', b'"usage"', b'"role"')
_START_OF_JSON = re.compile(rb"(?:\xef\xbb\xbf)?[\s\[]*\{")
_UNREADABLE = ("RAW_NOT_JSON", "NO_MESSAGE_PATH", "BAD_ENCODING")
# A log often holds the reply that an SDK assembled from a stream, and printed events lack some of their fields.
_CAUSED_BY_PRINTING = ("STREAM_MODE_MISMATCH", "STREAM_BREAKS_CLIENT")
_UNKNOWN_FORM_FIX = (
    "Check that the file holds the response's body, or one of the forms in docs/inputs.md. "
    "If these are the exact bytes that the server sent, then it did not send a chat reply: check the URL's route."
)
_PART_OF_A_STREAM_FIX = (
    "The printed events may be only a part of the stream, so print all of them. "
    "If these are all that came, the stream was cut: look in the server's log, and for a timeout in any proxy."
)


def allow_for_origin(case: Case, findings: list[Finding]) -> list[Finding]:
    """Bytes that iqprobe received, or that were given to the library, have no origin and are judged strictly."""
    origin = case.exchange.origin
    if origin == BARE_BODY and _is_unknown_form(case, findings):
        case.result.origin = UNKNOWN_FORM
        for finding in findings:
            finding.layer, finding.fix = "client", finding.own_fix or _UNKNOWN_FORM_FIX
    elif origin and origin.is_rebuilt:
        return _allow_for_excerpt([finding for finding in findings if finding.code not in _CAUSED_BY_PRINTING])
    return findings


def _is_unknown_form(case: Case, findings: list[Finding]) -> bool:
    if case.reply.protocol or not all(finding.code in _UNREADABLE for finding in findings):
        return False
    body = case.exchange.body
    return bool(findings) and not (_START_OF_JSON.match(body) and any(sign in body for sign in _SIGNS_OF_A_REPLY))


def _allow_for_excerpt(findings: list[Finding]) -> list[Finding]:
    """People print only some of a stream's events, so a missing end does not show that the stream was cut."""
    others = [finding for finding in findings if finding.code != "STREAM_TRUNCATED"]
    if len(others) == len(findings) or any(finding.is_error and not finding.has_tag("arguments") for finding in others):
        return others
    return [Finding("BAD_INPUT", "the printed events end before the stream's final event", fix=_PART_OF_A_STREAM_FIX)]
