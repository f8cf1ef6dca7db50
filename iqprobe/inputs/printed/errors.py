"""An API error as an SDK, a gateway or an agent prints it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from iqprobe.core.paths import as_dict
from iqprobe.inputs.printed.records import Record, is_error
from iqprobe.inputs.printed.syntax import without_omissions
from iqprobe.wire.errors import find_error

# The exceptions of the official SDKs and of LiteLLM. None where the name does not give the status.
_STATUS_OF_EXCEPTION = {
    "BadRequest": 400,
    "InvalidRequest": 400,
    "ContextWindowExceeded": 400,
    "Authentication": 401,
    "PermissionDenied": 403,
    "NotFound": 404,
    "UnprocessableEntity": 422,
    "RateLimit": 429,
    "InternalServer": 500,
    "ServiceUnavailable": 503,
    "litellm.APIConnection": None,  # LiteLLM's name for any error that it did not expect
    "API": None,
    "API ": None,
    "APIStatus": None,
    "APICall": None,
    "AI_APICall": None,
    "AI_TypeValidation": None,
    "Response": None,
}
# An access log puts HTTP/1.1 inside quotes, and says nothing of what the error was.
_STATUS = (
    r"""(?i:(?:error(?:[ ]code)?|exception|status(?:[ _]?code)?)["']?[ :=(\[']{1,4}|(?<!")HTTP(?:/[\d.]+)?[ ]"""
    r"""|(?<!"[ ])\b(?=\d{3}[ ](?:status[ ]code\b|Bad[ ]Request(?::|[ ]["{])|Unprocessable[ ]Entity:)))"""
    r"([45]\d\d)\b"
)
_ABOUT_TOOLS = r"(?m:^)[Ee]rror: (?=[^\n]{0,300}\btools?\b)"  # as Ollama's command and agents print one
_FROM_A_PROVIDER = (
    r"\) when calling the (?:Converse|InvokeModel)\w* operation[^:\n]{0,40}: |Error from provider ?\(\w+\): "
)
ERROR_MARK = "|".join([rf"\b({'|'.join(_STATUS_OF_EXCEPTION)})Error\]?: ", _STATUS, _ABOUT_TOOLS, _FROM_A_PROVIDER])
_MARK, _ANY_STATUS = re.compile(ERROR_MARK), re.compile(_STATUS)
_AFTER_MESSAGE = re.compile(
    rf'\n(?:\s+at |\s*File "|Traceback |During handling|The above exception|```|[^\n]{{0,200}}?(?:{ERROR_MARK}))'
)
_LEAD_IN = re.compile(rf"(?:[\s:：,)-]+|litellm\.\w+|\w+Exception|[45]\d\d\b|{_STATUS})*")
_STATUS_SUFFIX = re.compile(r" \(status code: -?\d+\)$")
_NO_CAUSE = re.compile(
    r"(?:[\W\d]|bad request|internal server error|provider returned error|status code|no body|for url \S++)*+",
    re.IGNORECASE,
)
_LONGEST_MESSAGE = 100_000
_BODY_KEYS = frozenset({"message", "detail", "msg", "type", "code", "param", "status", "failed_generation"})


def message_span(text: str, mark: int) -> tuple[int, int]:
    """From the end of the mark that begins at `mark` to the stack frames or the next error."""
    start = _MARK.match(text, mark).end()  # type: ignore[union-attr]
    end = _AFTER_MESSAGE.search(text, start, start + _LONGEST_MESSAGE)
    return start, end.start() if end else min(len(text), start + _LONGEST_MESSAGE)


def status_of(line: str) -> int:
    """If the line names no status, the error is read as one that came with 200."""
    if status := _ANY_STATUS.search(line):
        return int(status[1])
    mark = _MARK.match(line)
    return (mark and _STATUS_OF_EXCEPTION.get(mark[1])) or 200


def error_body(value: Any) -> Any:
    """None for any other value that a message may quote, such as the model's call."""
    if is_error(value):
        return value
    keys = as_dict(value).keys()
    if "detail" in keys and keys <= _BODY_KEYS:
        return value
    return {"error": value} if "message" in keys and len(keys & _BODY_KEYS) > 1 else None


def body_of_message(message: str) -> Any:
    words = _STATUS_SUFFIX.sub("", message[_LEAD_IN.match(message).end() :].strip())  # type: ignore[union-attr]
    return {"error": {"message": words}} if re.search(r"\w", words) else None


def gives_no_cause(record: Record) -> bool:
    """For an error that says only that the request failed. Another line of the log may say why."""
    message, _ = find_error(without_omissions(record.error), failed=True) or ("", ())
    return bool(record.error) and bool(_NO_CAUSE.fullmatch(message))


def without_repeats(records: Iterable[tuple[Record, bool]]) -> Iterator[Record]:
    """A traceback prints one error once for each layer that wrapped it.

    Each record comes with whether it has a body of the server's. Of a run of errors, those with a body are kept, once
    each. If none has a body, the last is kept.
    """
    bodies: dict[str, Record] = {}
    last: Record | None = None
    for record, has_body in records:
        if not record.error:
            yield from bodies.values() or filter(None, [last])
            bodies, last = {}, None
            yield record
            continue
        if last and record.status == 200:
            record.status = last.status
        if has_body:
            message, _ = find_error(without_omissions(record.error), failed=True) or ("", ())
            bodies.setdefault(message, record)
        last = record
    yield from bodies.values() or filter(None, [last])
