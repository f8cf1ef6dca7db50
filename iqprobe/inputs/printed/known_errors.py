"""An error that only its words give away, since no SDK's exception or server's body comes with it."""

import re
from itertools import islice
from typing import Any

from iqprobe.checks.logged_errors import infer_logged_error, name_logged_error
from iqprobe.checks.refused_output import name_verdict
from iqprobe.checks.rejections.general import infer_rejection
from iqprobe.checks.rejections.row import REFUSED
from iqprobe.checks.rejections.table import name_rejection
from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import as_dict, as_text, dig
from iqprobe.inputs.printed.errors import status_of
from iqprobe.inputs.printed.records import Record
from iqprobe.inputs.printed.syntax import unescape

_LONGEST_LINE = 4000
_MOST_LINES = 200  # from the end of a log, where the error that made someone copy it is
_MOST_FAILURES = 40  # of those lines, since each is tried against every rule
_MOST_MESSAGE_LINES = 8  # of one message that a terminal wrapped, or that a validator spread out
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_START_OF_ERROR_BODY = re.compile(r'[\s\[]*\{\s*"(?:error"|(?:object|type)":\s*"error")[^\[]{0,200}?"message":\s*"')
_CODE_OR_DATA = re.compile(r'File "|raise |at |Traceback |[{<"]')
_LEADING_STATUS = re.compile(r"\W*([45]\d\d)[ :]+(?=\D)")
_REPORTS_A_FAILURE = re.compile(
    r"(?i:(?:error|exception|failed|failure)\]?(?::| -)|level=error|(?:错误|失败|报错)[:：])"
    rf"|^\W*(?:Error|Failed|Invalid|Unsupported|Unable to|Could not) |^{_LEADING_STATUS.pattern}"
)
_COMPLAINS = re.compile(
    rf"{REFUSED}|\b(must|cannot|can only|requires|missing|failed|(un)?expected|exceed\w+|too (long|many)|mismatch"
    r"|not found|no endpoints|input should)\b",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b")
_EXCEPTION_NAME = re.compile(r"^\W*(?:Value|Runtime|Type|Attribute)?Error: ")
# Any program can raise these, so they are a template's errors only if the traceback goes through Jinja.
_PROGRAMMING_ERROR = re.compile(r"\b(?:Type|Attribute|Key|Name|Import|ModuleNotFound|FileNotFound|Unicode\w+)Error: ")
_JINJA_FRAME = re.compile(r'File "(?:<template>|[^"\n]*jinja2)')
# The wording of these is so general that any program's error may fit.
_GENERAL_CODES = ("PARAMETER_REJECTED", "REQUEST_NOT_JSON", "UNKNOWN_MODEL")
_SOUNDS_LIKE_AN_API = re.compile(
    r"^(?:Invalid|Unsupported|Unknown parameter|Unrecognized request)\b"
    r"|\b(?:tools?(?![a-z])|messages\b|reasoning|thinking|max_\w*tokens|response_format|assistant\b)"
)
# One word, such as a flag's name, is enough for these.
_TOPIC_CODES = ("TEMPLATE_ERROR", "TOOLS_NOT_ENABLED", "CONTEXT_TOO_SMALL")
# The wording of these is so particular that it counts even where nothing calls it an error.
_PARTICULAR_CODES = ("HISTORY_UNPAIRED", "HISTORY_WRONG_ORDER", "CALL_ID_REJECTED", "TOOL_CHOICE_REJECTED")


def known_error_in(text: str) -> Record | None:
    if _JSON_START.match(text):
        return _in_bare_message(json_or_none(text))
    lines = _lines_of_words(text)
    if logged := next(filter(name_logged_error, lines), None):
        return _record(logged)
    if not _JINJA_FRAME.search(text):
        lines = [line for line in lines if not _PROGRAMMING_ERROR.search(line)]
    messages = _possible_messages(lines, text)
    known = next(filter(_is_refusal, messages), None) or next(filter(_can_be_inferred, messages), None)
    return _record(known) if known else None


def error_with_status_in(text: str) -> Record | None:
    if _JSON_START.match(text):
        return None
    lines = [line for line in _lines_of_words(text) if status_of(line) >= 400 and not _PROGRAMMING_ERROR.search(line)]
    return _record(lines[-1]) if lines else None


def error_in_damaged_body(text: str) -> Record | None:
    """People cut an error's body short, and terminals break its lines. Its words may still name the fault."""
    if not (start := _START_OF_ERROR_BODY.match(text)):
        return None
    message = " ".join(unescape(text[start.end() : start.end() + _LONGEST_LINE]).split())
    return _record(message) if _is_refusal(message) or _can_be_inferred(message) else None


def _lines_of_words(text: str) -> list[str]:
    lines = [line.strip()[:_LONGEST_LINE] for line in text.split("\n") if line.strip()][-_MOST_LINES:]
    return [line for line in lines if not _CODE_OR_DATA.match(line)]


def _possible_messages(lines: list[str], text: str) -> list[str]:
    """Each line that reports a failure, from the last; then each with the lines after it; then a short text, whole."""
    failures = (index for index in reversed(range(len(lines))) if _REPORTS_A_FAILURE.search(lines[index]))
    starts = list(islice(failures, _MOST_FAILURES))
    messages = [lines[index] for index in starts]
    for index, following in zip(starts, [len(lines), *starts], strict=False):
        if following > index + 1 and (joined := _joined(lines[index:following])):
            messages.append(joined)
    if text.strip().count("\n") < _MOST_MESSAGE_LINES and "<tool_call>" not in text and (whole := _joined(lines)):
        row = name_rejection(whole)
        if (row and row.code in _PARTICULAR_CODES) or (_COMPLAINS.search(whole) and not _FIRST_PERSON.search(whole)):
            messages.append(whole)
    return messages


def _joined(lines: list[str]) -> str:
    """Empty if the lines may only mention a topic, as a healthy server's log does."""
    joined = " ".join(lines[:_MOST_MESSAGE_LINES])[:_LONGEST_LINE]
    row = name_rejection(joined) if len(lines) > 1 else None
    return "" if row and row.code in _TOPIC_CODES else joined


def _in_bare_message(body: Any) -> Record | None:
    """Bedrock and Cohere send only a `message`, so nothing marks their error once its status is lost."""
    if len(as_dict(body)) == 1 and (key := next(iter(body))).startswith("error "):  # an old Ollama's slip
        body = {"message": f"{key}: {body[key]}"}
    message = as_text(dig(body, "message"))[:_LONGEST_LINE]
    names = (name_verdict, name_rejection, name_logged_error, _can_be_inferred)
    return Record(error={"error": body}) if message and any(name(message) for name in names) else None


def _is_refusal(message: str) -> bool:
    if name_verdict(message) or name_logged_error(message):
        return True
    row = name_rejection(_EXCEPTION_NAME.sub("", message))
    return row is not None and (row.code not in _GENERAL_CODES or bool(_SOUNDS_LIKE_AN_API.search(message)))


def _can_be_inferred(message: str) -> bool:
    """The loose rules would also fit the errors of other programs, so the words must be those of a chat API."""
    if infer_logged_error(message):
        return True
    return bool(_SOUNDS_LIKE_AN_API.search(message.lower()) and infer_rejection(message))


def _record(line: str) -> Record:
    leading = _LEADING_STATUS.match(line)
    status = int(leading[1]) if leading else status_of(line)
    words = line[leading.end() :] if leading else line
    return Record(error={"error": {"message": _EXCEPTION_NAME.sub("", words)}}, status=status)
