"""An error that only its words give away, since no SDK's exception or server's body comes with it."""

import re
from typing import Any

from iqprobe.checks.logged_errors import name_logged_error
from iqprobe.checks.refused_output import name_verdict
from iqprobe.checks.rejections.table import name_rejection
from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import as_text, dig
from iqprobe.inputs.printed.errors import status_of
from iqprobe.inputs.printed.records import Record

_LONGEST_LINE = 4000
_MOST_LINES = 200  # from the end of a log, where the error that made someone copy it is
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_CODE_OR_DATA = re.compile(r'File "|raise |at |Traceback |[{<"]')
_REPORTS_A_FAILURE = re.compile(r"(?i:error|exception|failed)\]?:|^\W*(?:Error|Failed|Invalid|Unsupported) ")
_EXCEPTION_NAME = re.compile(r"^\W*(?:Value|Runtime|Type|Attribute)?Error: ")
# Any program can raise these, so they are a template's errors only if the traceback goes through Jinja.
_PROGRAMMING_ERROR = re.compile(r"\b(?:Type|Attribute|Key|Name|Import|ModuleNotFound|FileNotFound|Unicode\w+)Error: ")
_JINJA_FRAME = re.compile(r'File "(?:<template>|[^"\n]*jinja2)')
# The wording of these is so general that any program's error may fit.
_GENERAL_CODES = ("PARAMETER_REJECTED", "REQUEST_NOT_JSON", "UNKNOWN_MODEL")
# The wording of these is so particular that it counts even where nothing calls it an error.
_PARTICULAR_CODES = ("HISTORY_UNPAIRED", "HISTORY_WRONG_ORDER", "CALL_ID_REJECTED", "TOOL_CHOICE_REJECTED")


def known_error_in(text: str) -> Record | None:
    if _JSON_START.match(text):
        return _in_bare_message(json_or_none(text))
    lines = [line.strip()[:_LONGEST_LINE] for line in text.split("\n") if line.strip()][-_MOST_LINES:]
    lines = [line for line in lines if not _CODE_OR_DATA.match(line)]
    if logged := next(filter(name_logged_error, lines), None):
        return _record(logged)
    if not _JINJA_FRAME.search(text):
        lines = [line for line in lines if not _PROGRAMMING_ERROR.search(line)]
    refusals = [line for line in lines if _is_refusal(line, is_alone="\n" not in text.strip())]
    errors = refusals or [line for line in lines if status_of(line) >= 400]
    return _record(errors[-1]) if errors else None


def _in_bare_message(body: Any) -> Record | None:
    """Bedrock and Cohere send only a `message`, so nothing marks their error once its status is lost."""
    message = as_text(dig(body, "message"))[:_LONGEST_LINE]
    is_known = message and (name_verdict(message) or name_rejection(message) or name_logged_error(message))
    return Record(error={"error": body}) if is_known else None


def _is_refusal(line: str, *, is_alone: bool) -> bool:
    if not _REPORTS_A_FAILURE.search(line):
        row = name_rejection(line) if is_alone else None
        return row is not None and row.code in _PARTICULAR_CODES
    if name_verdict(line):
        return True
    row = name_rejection(_EXCEPTION_NAME.sub("", line))
    return row is not None and (row.code not in _GENERAL_CODES or line.startswith(("Invalid ", "Unsupported ")))


def _record(line: str) -> Record:
    return Record(error={"error": {"message": _EXCEPTION_NAME.sub("", line)}}, status=status_of(line))
