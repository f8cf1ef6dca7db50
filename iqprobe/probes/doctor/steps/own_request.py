"""The user's own request, once the control has shown that the endpoint works. What differs is then the cause."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_list, dig
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload
from iqprobe.probes.doctor.diagnosis import Check, amended, failed, failed_request
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import call
from iqprobe.probes.doctor.steps.connection import tracer
from iqprobe.probes.doctor.steps.history import history
from iqprobe.probes.doctor.steps.result import result as second_answer
from iqprobe.probes.doctor.steps.stream import stream
from iqprobe.probes.doctor.wording import listed_calls, quoted_text
from iqprobe.prompts.conversations import Request
from iqprobe.prompts.parts import RequestPart
from iqprobe.wire.chat_style import modernised
from iqprobe.wire.convert import convert_tools
from iqprobe.wire.protocols import CHAT, protocol_of_request

_CONTROL = "the control request works on this endpoint"
_SHAPE_CODES = ("LEGACY_FUNCTIONS", "TOOLS_WRONG_SHAPE")
_USUAL_ROLES = ("system", "user", "assistant", "tool")
_LIMITS = ("max_tokens", "max_completion_tokens")


class Change(NamedTuple):
    instruction: str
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


CHANGES = (
    Change('Send the tools as `tools`, each {"type": "function", "function": {...}}', _with_chat_tools, _SHAPE_CODES),
    Change("Take out `stop`", _without("stop")),
    Change("Raise the token limit", _with_room),
    Change("Take out `response_format`", _without("response_format")),
    Change("Take out `tool_choice`", _without("tool_choice")),
    Change(
        "Take out the penalties", _without("frequency_penalty", "presence_penalty", "repetition_penalty", "logit_bias")
    ),
)


_CONTROL_STEPS = (call, stream, history, second_answer)


@check("request", "Your request works", *_CONTROL_STEPS, tracer)
async def own_request(state: DoctorState) -> Check | None:
    own = state.options.own_request
    if own is None:
        return None
    controls = (state[each] for each in _CONTROL_STEPS)
    if any(control and control.lead and not _is_ignored(state, control.lead) for control in controls):
        return Check("skipped", "the control request fails already")
    reply = await state.client.send(own)
    if not reply.tested:
        return failed_request(reply)
    return (await _judge(state, own, reply)).with_replies(reply)


def _is_ignored(state: DoctorState, finding: Finding) -> bool:
    return not state.client.session.finish([amended(finding)])[0].is_error


async def _judge(state: DoctorState, own: Payload, reply: Result) -> Check:
    is_chat = own.protocol is None and protocol_of_request(own.request) is CHAT
    if is_chat and (fault := await _find_change(state, own, reply) or await _dropped_role(state, own, reply)):
        return fault
    if reply.lead:
        return failed_request(reply, _CONTROL)
    return Check("pass", listed_calls(reply) if reply.calls else quoted_text(reply, 40), reply.run)


async def _find_change(state: DoctorState, own: Payload, reply: Result) -> Check | None:
    """Change one thing at a time, and then all of them, until the request works."""
    is_cut = reply.reply.stop == "length" or bool(own.request.get("stop"))
    has_wrong_shape = any(finding.code in _SHAPE_CODES for finding in reply.findings)
    may_lack_call = not reply.calls and (is_cut or has_wrong_shape)
    if reply.ok and not may_lack_call:
        return None
    needs_call = reply.ok or reply.kind == "tool_calls"
    changes = [change for change in CHANGES if change.apply(own.request) != own.request]
    trials = [[change] for change in changes]
    if len(changes) > 1:
        trials.append(changes)
    for trial in trials:
        request = own.request
        for change in trial:
            request = change.apply(request)
        after = await state.client.measure(replace(own, request=request))
        if after.ok and (after.calls or not needs_call):
            return _clients_fault(reply, after, trial)
    return None


def _clients_fault(reply: Result, after: Result, changes: list[Change]) -> Check:
    named = (finding for finding in reply.findings for change in changes if finding.code in change.codes)
    found = next(named, reply.lead) or Finding("NO_TOOL_CALL", "the request keeps the model from making its call")
    cause = amended(found, level="error", layer="client", fix=" ".join(f"{each.instruction}." for each in changes))
    gives = listed_calls(after) if after.calls else quoted_text(after)
    verdict = failed_request(reply, _CONTROL, f"with that change, your request gives {gives}")
    return replace(verdict, findings=(cause, *(finding for finding in reply.findings if finding is not found)))


async def _dropped_role(state: DoctorState, own: Payload, reply: Result) -> Check | None:
    """A server may take a message with a role that its template then leaves out."""
    messages = as_list(own.request.get("messages"))
    roles = [dig(message, "role") for message in messages]
    index = next((index for index, role in enumerate(roles) if role not in _USUAL_ROLES), None)
    if index is None or not isinstance(content := dig(messages, index, "content"), str) or not reply.reply.has_message:
        return None

    def conversation(added: str) -> Request:
        changed = [*messages[:index], messages[index] | {"content": content + added}, *messages[index + 1 :]]
        return {"messages": changed} | {key: own.request[key] for key in ("tools", "functions") if key in own.request}

    role = roles[index]
    part = RequestPart(f"your message with the role {role}", "HISTORY_WRONG_ROLE", conversation, "added")
    (trace,) = await state[tracer].trace_details([part])
    if trace.status != "dropped":
        return None
    fix = 'Send each result as {"role": "tool", "tool_call_id": ID, "content": TEXT}.' if role == "function" else ""
    text = f"a message with the role {role!r} never reaches the model"
    cause = Finding("HISTORY_WRONG_ROLE", text, request_at=("messages", index), level="error", fix=fix)
    return failed(cause, reply.run, _CONTROL, *trace.evidence)
