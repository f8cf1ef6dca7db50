"""The user's own request, once the control has shown that the endpoint works: what differs is the cause."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_list, dig
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload
from iqprobe.probes.doctor.calling import shown_calls
from iqprobe.probes.doctor.diagnosis import Check, failed_request
from iqprobe.probes.doctor.exam import Exam, quoted
from iqprobe.probes.doctor.scripts import Part, Request
from iqprobe.probes.doctor.visit import halt_if_down
from iqprobe.schemas.convert import convert_tools
from iqprobe.wire.chat_style import modernised
from iqprobe.wire.protocols import CHAT, protocol_of_request

_CONTROL = "the control request works on this endpoint"
_SHAPE_CODES = ("LEGACY_FUNCTIONS", "TOOLS_WRONG_SHAPE")
_LIMITS = ("max_tokens", "max_completion_tokens")


class Mend(NamedTuple):
    change: str  # as an order
    apply: Callable[[Request], Request]
    codes: tuple[str, ...] = ()  # findings about the request that this puts right


def _without(*keys: str) -> Callable[[Request], Request]:
    return lambda request: {key: value for key, value in request.items() if key not in keys}


def _with_chat_tools(request: Request) -> Request:
    request = modernised(request) if "functions" in request else request
    return request | {"tools": convert_tools(request["tools"], CHAT.name).tools} if request.get("tools") else request


def _with_room(request: Request) -> Request:
    return request | {
        key: FIRST_LIMIT for key in _LIMITS if type(request.get(key)) is int and request[key] < FIRST_LIMIT
    }


MENDS = (
    Mend('Send the tools as `tools`, each {"type": "function", "function": {...}}', _with_chat_tools, _SHAPE_CODES),
    Mend("Take out `stop`", _without("stop")),
    Mend("Raise the token limit", _with_room),
    Mend("Take out `response_format`", _without("response_format")),
    Mend("Take out `tool_choice`", _without("tool_choice")),
    Mend(
        "Take out the penalties", _without("frequency_penalty", "presence_penalty", "repetition_penalty", "logit_bias")
    ),
)


async def own_request(exam: Exam) -> Check | None:
    visit, own = exam.visit, exam.own
    if own is None:
        return None
    if visit.has_failed:
        return Check("skipped", "the control request fails already")
    result = await visit.session.ask(own, visit.session.run.next_folder())
    if not result.tested:
        return failed_request(result)
    visit.replies.append(result)
    is_chat = own.protocol is None and protocol_of_request(own.request) is CHAT
    if is_chat and (fault := await _mended(exam, own, result) or await _odd_role(exam, own, result)):
        return fault
    if result.lead:
        return failed_request(result, _CONTROL)
    return Check("pass", shown_calls(result) if result.calls else quoted(result, 40), result.run)


async def _mended(exam: Exam, own: Payload, result: Result) -> Check | None:
    """Change one thing at a time, and then several, until the request works."""
    codes = {finding.code for finding in result.findings}
    is_cut = result.reply.stop == "length" or bool(own.request.get("stop"))
    may_lack_call = not result.calls and (is_cut or bool(codes & set(_SHAPE_CODES)))
    if result.ok and not may_lack_call:
        return None
    mends = [mend for mend in MENDS if mend.apply(own.request) != own.request]
    for tried in [[mend] for mend in mends] + [mends] * (len(mends) > 1):
        request = own.request
        for mend in tried:
            request = mend.apply(request)
        after = halt_if_down(
            await exam.visit.session.ask(replace(own, request=request), exam.visit.experiment_folder())
        )
        if after.ok and (after.calls or not (result.ok or result.kind == "tool_calls")):
            return _clients_fault(result, after, tried)
    return None


def _clients_fault(result: Result, after: Result, mends: list[Mend]) -> Check:
    named = (finding for finding in result.findings for mend in mends if finding.code in mend.codes)
    cause = next(named, result.lead) or Finding("NO_TOOL_CALL", "the request keeps the model from making its call")
    cause.level, cause.layer, cause.fix = "error", "client", " ".join(f"{mend.change}." for mend in mends)
    gives = shown_calls(after) if after.calls else quoted(after)
    check = failed_request(result, _CONTROL, f"with that change, your request gives {gives}")
    check.findings = [cause, *(finding for finding in result.findings if finding is not cause)]
    return check


async def _odd_role(exam: Exam, own: Payload, result: Result) -> Check | None:
    """A server may take a message with a role that its template then leaves out."""
    messages = as_list(own.request.get("messages"))
    odd = (
        n for n, message in enumerate(messages) if dig(message, "role") not in ("system", "user", "assistant", "tool")
    )
    index = next(odd, None)
    if index is None or not isinstance(text := dig(messages, index, "content"), str) or not result.reply.has_message:
        return None

    def carry(added: str) -> Request:
        changed = [*messages[:index], messages[index] | {"content": text + added}, *messages[index + 1 :]]
        return {"messages": changed} | {key: own.request[key] for key in ("tools", "functions") if key in own.request}

    role = dig(messages, index, "role")
    sighting = await exam.sight.glance(Part(f"your message with the role {role}", "HISTORY_WRONG_ROLE", carry))
    if sighting.fate != "dropped":
        return None
    fix = 'Send each result as {"role": "tool", "tool_call_id": ID, "content": TEXT}.' if role == "function" else ""
    message = f"a message with the role {role!r} never reaches the model"
    cause = Finding("HISTORY_WRONG_ROLE", message, request_at=("messages", index), level="error", fix=fix)
    return Check("fail", "", result.run, [cause], [_CONTROL, *sighting.evidence])
