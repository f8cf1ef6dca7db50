"""Calls, reasoning and control tokens in a reply's text: normal in a model's own output, a fault anywhere else."""

from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.checks.fit import check_fit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, json_or_none
from iqprobe.core.paths import FieldPath
from iqprobe.core.result import Call
from iqprobe.dialects.pieces import Broken, Mark, TextCall
from iqprobe.dialects.reading import Reading
from iqprobe.dialects.scan import read_text
from iqprobe.dialects.unknown_markup import UnknownCall, find_unknown_call, unknown_wrapper

_LEARN_THE_SYNTAX = (
    "iqprobe does not know this syntax. To read it, give the model's chat template to `iqprobe parse-check --template`."
)
_UNKNOWN_SYNTAX_FIX = (
    "Turn on the server's tool-call parser for this model, and check that the chat template is the model's own. "
    + _LEARN_THE_SYNTAX
)
_LEFT_OUT_FIX = (
    "The model left out the opening {marker}, so a parser that is already on misses the call. Upgrade the server, "
    "since newer parsers accept this, or remind the model of {marker} in the system prompt. If no tool-call parser is "
    "on, turn on the one for the {syntax} syntax first."
)
_PROMPTED_FIX = (
    "The request describes its tools only in the prompt, so no parser of the server looks for a call. "
    "Send them as `tools`, or have the client read this form too."
)


def check_text_calls(case: Case) -> Iterator[Finding]:
    reply = case.reply
    cut = True if reply.broke_off or reply.stop == "length" else False if reply.stop else None
    if reply.model_text:
        if not _is_requested_json(case):
            yield from check_model_text(case, cut)
        return
    has_text = bool(reply.text and not reply.text.isspace())
    if has_text and not _is_requested_json(case):
        yield from _check_content(case, _read_served(case, reply.text or "", cut))
    if reply.reasoning and not (case.attempted_call or cut or reply.other_output) and case.tools != {}:
        reading = _read_served(case, reply.reasoning, cut)
        if has_text:
            yield from _check_calls_beside_prose(case, reading.calls or reading.drafts, reply.reasoning_at)
        else:
            yield from _recover_from_reasoning(case, reading.calls or reading.drafts, reply.reasoning_at)
            if not case.attempted_call and (unknown := _unknown_call(reading)):
                yield _in_unknown_syntax(case, "CALL_IN_REASONING", unknown, reading, reply.reasoning_at)


def _read_served(case: Case, text: str, cut: bool | None) -> Reading:
    return read_text(text, case.tools, case.rules.dialects, cut, served=True)


def _wants_json(case: Case) -> bool:
    return case.request_view is not None and case.request_view.wants_json


def _is_requested_json(case: Case) -> bool:
    """A JSON answer that the request asked for is not a call, even if it has the shape of one."""
    return _wants_json(case) and json_or_none(case.reply.text or "") is not None


def check_model_text(case: Case, cut: bool | None = None) -> list[Finding]:
    reply, result = case.reply, case.result
    reading = read_text(reply.text or "", case.tools, case.rules.dialects, cut)
    result.text, case.dialect = reading.prose or None, reading.dialect
    if reading.thoughts:
        result.reasoning, case.thinks = reading.reasoning, True
    findings: list[Finding] = []
    for found in reading.calls:
        findings += _recover(case, found, reply.text_at)
        if found.repairs:
            findings.append(_repaired(found, reply.text_at))
    if not reading.calls and (unknown := _unknown_call(reading)):
        finding = _in_unknown_syntax(case, "CALL_IN_CONTENT", unknown, reading, reply.text_at)
        finding.layer, finding.fix = "client", _LEARN_THE_SYNTAX
        findings.append(finding)
    elif reading.broken_calls:
        findings += _broken_calls(case, reading, reply.text_at)
    elif reading.drafts:
        findings += _drafts_only(case, reading)
    return findings


def _check_content(case: Case, reading: Reading) -> Iterator[Finding]:
    reply, at = case.reply, case.reply.text_at
    case.dialect, case.thinks = reading.dialect, bool(reading.thoughts)
    calls = reading.calls
    if reply.calls or _wants_json(case):
        # Beside real calls, or in an answer that should be JSON, only a call with its markers counts.
        sent = {(call.name, repr(call.args)) for call in case.result.calls}
        calls = [call for call in calls if not call.weak and (call.name, repr(call.args)) not in sent]
        reading.broken_calls = [broken for broken in reading.broken_calls if broken.row and not broken.weak]
    if case.tools == {}:
        if calls:
            finding = _left_in("CALL_IN_CONTENT", "the text", calls, at)
            finding.message += ", and no tools were offered"
            finding.level, finding.layer, finding.fix = "warning", "client", "If it is meant as a call, send `tools`."
            yield finding
        elif prompted := _prompted_calls(case, reading):
            finding = _left_in("CALL_IN_CONTENT", "the text", prompted, at)
            finding.level, finding.layer, finding.fix = "warning", "client", _PROMPTED_FIX
            yield finding
    elif not (calls or case.attempted_call) and (unknown := _unknown_call(reading)):
        yield _in_unknown_syntax(case, "CALL_IN_CONTENT", unknown, reading, at)
    else:
        if calls:
            yield _left_in_content(case, reading, calls)
            case.result.text = reading.prose or None
            case.result.reasoning = case.result.reasoning or reading.reasoning
        for found in calls:
            yield from _recover(case, found, at)
        yield from _broken_calls(case, reading, at)
        yield from _drafts_only(case, reading)
        if reading.prose and not (case.attempted_call or reading.cut):
            yield from _check_calls_beside_prose(case, reading.drafts, at)
    if marker := reading.thought_marker:
        yield Finding("THINK_IN_CONTENT", f"the text holds {reading.text[slice(*marker)].strip()}", at, within=marker)
    tokens = (piece for piece in reading.pieces if isinstance(piece, Mark) and piece.kind == "token")
    if token := next(tokens, None):
        message = f"the text holds {reading.text[token.start : token.end].strip()}"
        yield Finding("SPECIAL_TOKEN_LEAK", message, at, within=(token.start, token.end))
    elif reply.calls and not calls and (echo := next((call for call in reading.calls if not call.weak), None)):
        message = f"the text repeats the call to {echo.name}, markers included"
        yield Finding("SPECIAL_TOKEN_LEAK", message, at, within=(echo.start, echo.end), layer="server")


def _left_in_content(case: Case, reading: Reading, calls: list[TextCall]) -> Finding:
    first = calls[0]
    finding = _left_in("CALL_IN_CONTENT", "the text", calls, case.reply.text_at)
    if case.request_view and case.request_view.choice == "none":
        finding.fix = 'With tool_choice "none" the model still saw the tools. Leave `tools` out instead.'
    elif wrapper := unknown_wrapper(reading, first):
        finding.message = f"the text holds a call to {clip(first.name, 80)}, inside the unknown markup {wrapper}"
        finding.fix, case.dialect = _UNKNOWN_SYNTAX_FIX, None
    elif first.row.section:
        opening, _, closing = (part.strip() for part in first.row.section.partition("{calls}"))
        if closing and opening not in reading.text and closing in reading.text:
            finding.fix = _LEFT_OUT_FIX.format(marker=opening, syntax=first.row.name)
    return finding


def _prompted_calls(case: Case, reading: Reading) -> list[TextCall]:
    """Calls with no marker, to tools that the request names only in its messages."""
    if case.request_view is None or _wants_json(case) or "{" not in reading.text:
        return []
    calls = read_text(reading.text, None, case.rules.dialects, reading.cut, served=True).calls
    prompts = [turn.text for turn in case.request_view.turns if turn.text and turn.role in ("system", "developer")]
    return [call for call in calls if any(call.name in prompt for prompt in prompts)]


def _unknown_call(reading: Reading) -> UnknownCall | None:
    """A call that fails in a known syntax is the model's slip, unless other markup follows the opening marker."""
    if any(broken.cut or broken.marker_end is None for broken in reading.broken_calls):
        return None
    call = find_unknown_call(reading)
    if call and any(">" not in reading.text[broken.marker_end : call.end] for broken in reading.broken_calls):
        return None
    return call


def _in_unknown_syntax(case: Case, code: str, call: UnknownCall, reading: Reading, at: FieldPath | None) -> Finding:
    case.attempted_call, case.dialect = True, None
    place = "the reasoning" if code == "CALL_IN_REASONING" else "the text"
    markup = clip(reading.text[call.start :], 100)
    message = f"{place} holds a call to {clip(call.name, 80)}, in a syntax that iqprobe does not know: {markup!r}"
    return Finding(code, message, at, within=(call.start, call.end), fix=_UNKNOWN_SYNTAX_FIX)


def _recover_from_reasoning(case: Case, calls: list[TextCall], at: FieldPath | None) -> Iterator[Finding]:
    if calls:
        case.dialect, case.thinks = calls[0].row, True
        yield _left_in("CALL_IN_REASONING", "the reasoning", calls, at)
        for found in calls:
            yield from _recover(case, found, at)


def _check_calls_beside_prose(case: Case, calls: list[TextCall], at: FieldPath | None) -> Iterator[Finding]:
    """The model may have drafted the call and then decided against it, so it is a warning and is not recovered.

    If the turn needed a call, the check for that adds the error, and this finding explains it.
    """
    if case.tools is not None:
        calls = [call for call in calls if call.name in case.tools]
    else:
        calls = [call for call in calls if not call.weak]
    if calls:
        case.dialect, case.thinks = calls[0].row, True
        finding = _left_in("CALL_IN_REASONING", "the reasoning", calls, at)
        finding.message += ", but the reply has only text; the call was lost, or the model decided against it"
        finding.level = "warning"
        yield finding


def _left_in(code: str, place: str, calls: list[TextCall], at: FieldPath | None) -> Finding:
    first, more = calls[0], f" and {len(calls) - 1} more" if len(calls) > 1 else ""
    message = f"{place} holds a call to {clip(first.name, 80)}{more}, in {first.row.name} syntax"
    return Finding(code, message, at, within=(first.start, first.end))


def _recover(case: Case, found: TextCall, at: FieldPath | None) -> list[Finding]:
    case.attempted_call = True
    call = Call(found.id, found.name, found.args, at, found.row.name, found.repairs.copy())
    if found.guessed:
        call.repairs.append("guessed the type of " + ", ".join(found.guessed))
    case.result.calls.append(call)
    # Raw values are typed by the server's parser. In JSON, the model wrote the type.
    return check_fit(case, call, at, at, (found.start, found.end), "server" if found.row.shape == "tags" else "model")


def _repaired(found: TextCall, at: FieldPath | None) -> Finding:
    message = f"the call to {found.name} was read in spite of: {', '.join(found.repairs)}"
    return Finding("BAD_ARGUMENTS" if found.bad_json else "CALL_REPAIRED", message, at, within=(found.start, found.end))


def _broken_calls(case: Case, reading: Reading, at: FieldPath | None) -> Iterator[Finding]:
    for broken in reading.broken_calls:
        case.attempted_call = True
        if not (broken.cut and case.reply.broke_off):  # there, the broken stream is the fault
            yield _broken_call(case, broken, at)


def _broken_call(case: Case, broken: Broken, at: FieldPath | None) -> Finding:
    call = f"a call in {broken.row.name} syntax" if broken.row else "a call"
    within = broken.start, broken.end
    if not broken.cut:
        return Finding("CALL_MALFORMED", f"{call} can't be read: {broken.reason}", at, within=within)
    finding = Finding("CALL_TRUNCATED", f"the text ends inside {call}", at, within=within)
    if case.reply.stop == "length":
        finding.layer, finding.fix = "client", "Raise the request's token limit."
    return finding


def _drafts_only(case: Case, reading: Reading) -> Iterator[Finding]:
    """A call inside reasoning is a draft. With no call and no answer after it, the turn is lost all the same."""
    if reading.drafts and not (case.attempted_call or reading.prose or reading.cut):
        finding = _left_in("CALL_IN_REASONING", "the reasoning", reading.drafts, case.reply.text_at)
        finding.message += ", and nothing follows the reasoning"
        finding.layer = "model"
        finding.fix = "Ask the model to make the call after its reasoning, or turn thinking off."
        yield finding
