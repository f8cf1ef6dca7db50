"""Errors that are about the model's output, and not the request. If the error quotes the output, it is judged."""

import re
from dataclasses import replace
from json import JSONDecodeError
from typing import NamedTuple

from iqprobe.checks.case import Case
from iqprobe.checks.server_error import START_OF_OUTPUT, ServerError
from iqprobe.checks.text import check_model_text
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, json_or_none, parse_json
from iqprobe.core.paths import as_text
from iqprobe.core.reply import Reply
from iqprobe.core.result import Result


class Verdict(NamedTuple):
    """What a server's wording says about the model's output."""

    code: str
    words: str  # a pattern, in any case
    is_specific: bool = True  # the server says what is wrong, so that holds even if iqprobe can't see it


_MISFIT = r"did not match schema.*"
_GO_JSON_ERROR = r"invalid character|unexpected end of json"
# The first that matches wins.
VERDICTS = (
    Verdict("UNKNOWN_TOOL", r"attempted to call tool .{0,300}not in request"),
    Verdict("ARG_MISSING_REQUIRED", _MISFIT + r"missing propert"),
    Verdict("ARG_WRONG_TYPE", _MISFIT + r"expected [\w ]+, but got"),
    Verdict("ARG_INVALID", _MISFIT),
    Verdict("UNEXPECTED_TOOL_CALL", r"tool choice is none, but|finishReason is UNEXPECTED_TOOL_CALL"),
    Verdict("NO_TOOL_CALL", r"tool choice is required, but"),
    Verdict("BAD_ARGUMENTS", r"parse tool call arguments.*tool_use_failed"),
    Verdict("BAD_ARGUMENTS", rf"error parsing tool call.*({_GO_JSON_ERROR})|\btool error: .*at line \d", False),
    Verdict("CALL_MALFORMED",
        r"tool_use_failed|output_parse_failed|failed to call a function|malformed[ _]function[ _]call"
        r"|model produced invalid sequence as part of tooluse", False),
    Verdict("PARSER_FAILED",
        r"parse input at pos|error parsing tool call|parse generated text|tool call parsing failed|xml syntax error"
        r"|expected element type <|output that does not match the expected|invalid diff: |failed to parse tool call:"
        r"|harmonyerror|tokens remaining in message header|while expecting start token|unexpected EOS while waiting"
        r"|unknown (recipient|channel): |validation error for list\[function.{0,60}invalid json",
        False),
)  # fmt: skip
_RETRY = "Send the request again, or tell the model what was wrong and let it try again."
_FIXES = {
    "NO_TOOL_CALL": 'Send the request again. If an answer in text is acceptable, send "tool_choice": "auto".',
    "UNEXPECTED_TOOL_CALL": 'Send the tools with "tool_choice": "auto", or tell the model in the prompt to answer in '
    "text, and send the request again.",
    "UNKNOWN_TOOL": f"{_RETRY} Check that the prompt mentions no tool that the request leaves out.",
    "ARGS_TRUNCATED": "Raise the token limit, and the context length. If neither was reached, send the request again.",
    "CALL_TRUNCATED": "Raise the token limit, and the context length. If neither was reached, send the request again.",
}
_END_OF_RAW = "', err="
_CALL_MARKUP = re.compile(r"""</?(function|tool|parameter)|<\||\{\s*["']""")


def name_verdict(error_text: str) -> Verdict | None:
    return next((each for each in VERDICTS if re.search(each.words, error_text, re.IGNORECASE)), None)


def check_refused_output(case: Case, error: ServerError) -> list[Finding]:
    """Empty if the error is not about the model's output. A call that can be recovered is added to the result."""
    verdict = name_verdict(error.text)
    if verdict is None:
        return []
    output = case.result.refused_output = _quoted_output(error).strip()
    findings = _judge(case, error, output, verdict) if output else []
    if not findings or (verdict.is_specific and findings[0].code not in (verdict.code, "CALL_TRUNCATED")):
        findings = [Finding(verdict.code, clip(error.message, 400))]
    heading = f"HTTP {error.status}: " if error.status >= 300 else ""
    for finding in findings:
        finding.message = heading + finding.message
        finding.at, finding.within, finding.level = case.reply.error_at, None, "error"
        if finding.code not in ("CALL_REFUSED", "PARSER_FAILED"):
            finding.layer, finding.fix = "model", _FIXES.get(finding.code, _RETRY)
    return findings


def _quoted_output(error: ServerError) -> str:
    if error.failed_generation is not None:
        return error.failed_generation
    start = START_OF_OUTPUT.search(error.whole_message)
    if start is None:
        return ""
    rest = error.whole_message[start.end() :]
    if start[0].startswith("raw"):
        return rest.rpartition(_END_OF_RAW)[0]
    if "generated text" in start[0]:  # TGI gives its parser's error first, and then the text as a string
        return as_text(json_or_none(rest[rest.find('"') :]))
    return rest


def _judge(case: Case, error: ServerError, output: str, verdict: Verdict) -> list[Finding]:
    quoted = replace(case, reply=Reply(has_message=True, text=output, model_text=True))
    quoted.result = Result(skipped=case.result.skipped)
    faults = check_model_text(quoted)
    if not quoted.attempted_call and _END_OF_RAW in error.whole_message:
        faults = _judge_bare_arguments(output)
    case.result.calls, case.dialect = quoted.result.calls, quoted.dialect
    faults = [_as_refused(fault) for fault in faults if fault.is_error or fault.code == "CALL_REPAIRED"]
    if faults:
        return faults
    if calls := quoted.result.calls:
        message = f"the server refused the model's call to {clip(calls[0].name, 80)}, which is sound"
        if case.tools is None:
            message += " in its syntax; its arguments were not checked, since the tools are not known"
        # Such a server also checks the arguments, so without the tools nothing clears the model.
        is_cleared = case.tools is not None or verdict.code == "PARSER_FAILED"
        return [Finding("CALL_REFUSED" if is_cleared else "PARSER_FAILED", message)]
    if error.failed_generation is not None and not _CALL_MARKUP.search(output):
        return [Finding("NO_TOOL_CALL", f"the server wanted a call, and the model wrote {clip(output)!r}")]
    if verdict.code == "CALL_MALFORMED":
        return [Finding("CALL_MALFORMED", f"the model wrote {clip(output)!r}, which is not a whole call")]
    return []


def _judge_bare_arguments(output: str) -> list[Finding]:
    """Ollama quotes only the arguments. The tool's name is never guessed, so no call is recovered."""
    try:
        arguments = parse_json(output)
    except JSONDecodeError as error:
        if error.pos == len(output) or error.msg.startswith("Unterminated string"):
            return [Finding("ARGS_TRUNCATED", f"the arguments stop before their JSON ends: {clip(output)!r}")]
        return [Finding("BAD_ARGUMENTS", f"the arguments are not JSON, from {clip(output[error.pos :], 60)!r} on")]
    if not isinstance(arguments, dict):
        return [Finding("ARGS_NOT_OBJECT", f"the arguments are not an object: {clip(output)!r}")]
    return [Finding("CALL_REFUSED", "the server refused the arguments of the model's call, which are sound JSON")]


def _as_refused(fault: Finding) -> Finding:
    if fault.code == "CALL_REFUSED":
        return fault
    code = "CALL_MALFORMED" if fault.code == "CALL_REPAIRED" else fault.code
    return Finding(code, f"the server refused the model's output: {fault.message}")
