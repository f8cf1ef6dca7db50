"""What to tell a model whose turn failed, so that its next try can succeed."""

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Result
from iqprobe.schemas.tools import tools_by_name
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_MOST_PROBLEMS = 5
_LONGEST_QUOTE = 600
_AGAIN = "Make the call again"
_CORRECT_ARGUMENTS = "Make the call again with corrected arguments"
_SHORTER = "Make the whole call again, with shorter arguments if you can"
# What to ask for, by the cause of a problem. The first table asks for a call, so the call's syntax can follow.
_CALL_INSTRUCTIONS = {
    "CALL_IN_REASONING": "End your reasoning first, then make the call",
    "CALL_MALFORMED": _AGAIN,
    "CALL_TRUNCATED": _SHORTER,
    "ARGS_TRUNCATED": _SHORTER,
    "CALL_NAME_MISSING": "Make the call again with the tool's name",
    "UNKNOWN_TOOL": "Make the call again with a valid tool name",
    "SPECIAL_TOKEN_LEAK": "Make the call again, with no control token in its name or its arguments",
}
_ANSWER_INSTRUCTIONS = {
    "NO_TOOL_CALL": "Answer with a tool call",
    "TOOL_CHOICE_IGNORED": "Answer again, and use tools only as the request says",
    "UNEXPECTED_TOOL_CALL": "Answer in text, without a tool call",
    "EMPTY_MESSAGE": "Give an answer, or make a tool call",
    "RESULT_NOT_USED": "Answer again, using the tool's result",
}
# A server or a token limit could have prevented these, but it was the model that wrote too much or disobeyed.
_SHARED_FAULTS = ("ARGS_TRUNCATED", "TOOL_CHOICE_IGNORED")
_NEED_TOOL_NAMES = ("UNKNOWN_TOOL", "CALL_NAME_MISSING", "NO_TOOL_CALL")


def write_retry_if_model_erred(result: Result) -> str:
    """Empty if the fault is in the endpoint, the network or the request, since the model can't correct those."""
    if not result.tested:
        return ""
    return _write(result, [cause for cause in _causes(result) if _model_can_correct(cause)])


def write_retry(result: Result) -> str:
    """For a caller that has already decided to ask again: every error is reported, whoever caused it."""
    return _write(result, _causes(result))


def _causes(result: Result) -> list[Finding]:
    return [problem[0] for problem in result.problems if any(finding.is_error for finding in problem)]


def _model_can_correct(cause: Finding) -> bool:
    return cause.layer == "model" or cause.has_tag("model_can_retry") or cause.code in _SHARED_FAULTS


def _write(result: Result, causes: list[Finding]) -> str:
    if not causes:
        return ""
    causes = causes[:_MOST_PROBLEMS]
    lines, quoted = ["Your last reply could not be used."], set()
    for cause in causes:
        fragment = _fragment(result, cause)
        if fragment and fragment not in quoted:
            quoted.add(fragment)
            lines += ["", "You wrote:", clip(fragment, _LONGEST_QUOTE)]
        lines.append(f"Problem: {_reason(result, cause)}")
    lines.append("")
    if any(finding.code in _NEED_TOOL_NAMES for finding in result.findings) and (names := _tool_names(result)):
        lines.append(f"The valid tools are: {', '.join(names)}.")
    return "\n".join([*lines, _closing_instruction(result, causes)])


def _closing_instruction(result: Result, causes: list[Finding]) -> str:
    instructions = [instruction for cause in causes if (instruction := _instruction(cause))]
    if not instructions:
        return "Send your reply again."
    # Advice about the call's content is of more use than "again".
    instruction = next((each for each in instructions if each != _AGAIN), _AGAIN)
    if instruction in _ANSWER_INSTRUCTIONS.values():
        return f"{instruction}."
    if result.dialect and not result.reply.calls:
        return f"{instruction}, in exactly this form:\n{result.dialect.example}"
    if instruction == _CORRECT_ARGUMENTS:
        return f"{instruction}, as one JSON object that fits the tool's schema."
    return f"{instruction}."


def _instruction(cause: Finding) -> str | None:
    listed = _CALL_INSTRUCTIONS.get(cause.code) or _ANSWER_INSTRUCTIONS.get(cause.code)
    return listed or (_CORRECT_ARGUMENTS if cause.has_tag("arguments") else None)


def _reason(result: Result, finding: Finding) -> str:
    if finding.code == "BAD_ARGUMENTS" and any(finding.at == call.arguments_at for call in result.reply.calls):
        return "the arguments are not valid JSON"  # the finding's message would quote them a second time
    return finding.message


def _fragment(result: Result, finding: Finding) -> str:
    reply = result.reply
    if result.refused_output:
        return result.refused_output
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
