"""What to tell a model whose turn failed, so that its next try can succeed."""

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Result
from iqprobe.schemas.tools import tools_by_name
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_MOST_PROBLEMS = 5
_LONGEST_QUOTE = 600
_AGAIN = "Make the call again"
_CORRECT = "Make the call again with corrected arguments, as one JSON object that fits the tool's schema"
# What to ask for, by the leading code of a problem. Any other fault is not the model's to mend.
_REQUESTS = {
    "CALL_IN_CONTENT": _AGAIN,
    "CALL_IN_REASONING": "End your reasoning first, then make the call",
    "CALL_MALFORMED": _AGAIN,
    "CALL_TRUNCATED": "Make the whole call again, with shorter arguments if you can",
    "ARGS_TRUNCATED": "Make the whole call again, with shorter arguments if you can",
    "CALL_NAME_MISSING": "Make the call again with the tool's name",
    "UNKNOWN_TOOL": "Make the call again with a valid tool name",
    "SPECIAL_TOKEN_LEAK": "Make the call again with a valid tool name",
    "NO_TOOL_CALL": "Answer with a tool call",
    "TOOL_CHOICE_IGNORED": "Answer again, and use tools only as the request says",
    "UNEXPECTED_TOOL_CALL": "Answer in text, without a tool call",
    "EMPTY_MESSAGE": "Give an answer, or make a tool call",
    "RESULT_NOT_USED": "Answer again, using the tool's result",
}
_NAME_CODES = ("UNKNOWN_TOOL", "CALL_NAME_MISSING", "NO_TOOL_CALL")


def write_retry(result: Result) -> str:
    problems = [problem for problem in result.problems if any(finding.is_error for finding in problem)]
    if not problems:
        return ""
    syntax = result.dialect.example if result.dialect and not result.reply.calls else None
    lines, quoted, requests = ["Your last reply could not be used."], set(), []
    for problem in problems[:_MOST_PROBLEMS]:
        cause = problem[0]
        fragment = _fragment(result, cause)
        if fragment and fragment not in quoted:
            quoted.add(fragment)
            lines += ["", "You wrote:", clip(fragment, _LONGEST_QUOTE)]
        lines.append(f"Problem: {_reason(cause)}")
        requests.append(_request(cause.code, in_text=bool(syntax)))
    lines.append("")
    if any(finding.code in _NAME_CODES for finding in result.findings) and (names := _tool_names(result)):
        lines.append(f"The valid tools are: {', '.join(names)}.")
    # Advice about the call's content is of more use than "again".
    request = next((request for request in requests if request and request != _AGAIN), max(requests))
    if request and syntax and request.startswith(("Make", "End")):
        return "\n".join([*lines, f"{request}, in exactly this form:", syntax])
    return "\n".join([*lines, f"{request or 'Send your reply again'}."])


def _request(code: str, in_text: bool) -> str:
    if code in _REQUESTS or not code.startswith(("ARG", "BAD_ARGUMENTS")):
        return _REQUESTS.get(code, "")
    return "Make the call again with corrected arguments" if in_text else _CORRECT


def _reason(finding: Finding) -> str:
    if finding.code == "BAD_ARGUMENTS" and " raw=" in finding.message:
        return "the arguments are not valid JSON"
    return finding.message


def _fragment(result: Result, finding: Finding) -> str:
    reply = result.reply
    for call in reply.calls:
        if finding.at in (call.arguments_at, call.name_at):
            arguments = call.arguments if isinstance(call.arguments, str) else dump_json(call.arguments)
            return f"{call.name or ''}({arguments})"
    text = reply.text if finding.at == reply.text_at else reply.reasoning if finding.at == reply.reasoning_at else None
    return text[slice(*finding.within)].strip() if text and finding.within else ""


def _tool_names(result: Result) -> list[str]:
    exchange = result.exchange
    if exchange is None or not isinstance(exchange.request, dict):
        return []
    protocol = PROTOCOLS.get(exchange.protocol or result.protocol or "", CHAT)
    return list(tools_by_name(protocol.asked(exchange.request).tools))
