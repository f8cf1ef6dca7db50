"""The user's own request, once the control has shown that the endpoint works. What differs is then the cause."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from iqprobe.checks import other_causes
from iqprobe.checks.other_causes import caused_by, may_be_the_models_fault
from iqprobe.checks.stream_comparison import compared_findings
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_list, dig
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload
from iqprobe.probes.doctor.diagnosis import Check, amended, failed, failed_request
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import call
from iqprobe.probes.doctor.steps.connection import inspector, tracer
from iqprobe.probes.doctor.steps.history import history
from iqprobe.probes.doctor.steps.result import result as second_answer
from iqprobe.probes.doctor.steps.stream import stream
from iqprobe.probes.doctor.wording import listed_calls, quoted_text
from iqprobe.prompts.conversations import Request
from iqprobe.prompts.parts import RequestPart
from iqprobe.prompts.request_parts import find_losses
from iqprobe.wire.chat_style import modernised
from iqprobe.wire.convert import convert_tools
from iqprobe.wire.protocols import CHAT, protocol_of_request

_CONTROL = "the control request works on this endpoint"
_UNSEEN_PROMPT = "a part of your request is lost on its way into the prompt, which doctor could not see for it"
_DETAIL_LOST = "the model needs a part of your request that the prompt lacks; the warnings name those parts"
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


@check("request", "Your request works", *_CONTROL_STEPS, tracer, inspector)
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
    """Try each other cause, the cheapest first. What is left is the model's fault."""
    context = state[inspector].context
    if cut := other_causes.cut_to_the_context(reply, context.tokens if context else None):
        return _explained(reply, cut)
    is_chat = own.protocol is None and protocol_of_request(own.request) is CHAT
    rendered = await _check_prompt(state, own, reply) if is_chat else None
    if rendered and rendered.lead:
        return rendered
    if fault := await _stream_fault(state, own, reply) or await _schema_fault(state, own, reply):
        return fault
    if is_chat and (fault := await _find_change(state, own, reply) or await _dropped_role(state, own, reply)):
        return fault
    warnings = rendered.findings if rendered else ()
    if reply.lead is None:
        warnings += tuple(amended(fault, level="warning") for fault in other_causes.schema_faults(reply))
        return Check("pass", listed_calls(reply) if reply.calls else quoted_text(reply, 40), reply.run, warnings)
    left = failed_request(reply, _CONTROL)
    if reply.lead.layer != "model":
        return left
    if rendered is None:
        return replace(left, alternative=_UNSEEN_PROMPT)
    if warnings:
        return replace(left, findings=(*left.findings, *warnings), alternative=_DETAIL_LOST)
    return left.noting("its tools, messages and results are all in the rendered prompt")


def _explained(reply: Result, cause: Finding, *evidence: str) -> Check:
    return failed_request(replace(reply, findings=caused_by(cause, reply.findings)), _CONTROL, *evidence)


async def _check_prompt(state: DoctorState, own: Payload, reply: Result) -> Check | None:
    """Look for each part of the request in its rendered prompt. None if that can't be seen."""
    server = state[inspector]
    losses = await find_losses(server, own.request) if reply.reply.has_message else None
    if losses is None:
        return None
    if losses.is_oldest_dropped:
        size = server.context.tokens if server.context else reply.reply.prompt_tokens or 0
        message = "the server drops the oldest messages of your request to fit its context"
        cause = other_causes.prompt_truncated(message, reply.server, size)
        return _explained(reply, cause, f"the first question is in {losses.prompt.title} only if the rest is left out")
    if lost := next((finding for finding in losses.findings if finding.is_error), None):
        return failed(lost, losses.prompt.run, _CONTROL, f"it is missing from {losses.prompt.title}")
    return Check("pass", findings=tuple(losses.findings))


async def _stream_fault(state: DoctorState, own: Payload, reply: Result) -> Check | None:
    if not (may_be_the_models_fault(reply) and reply.stream):
        return None
    unstreamed = replace(own, request=dict(own.request))
    unstreamed.set_stream(False)
    compared = replace(reply, findings=compared_findings(reply, await state.client.measure(unstreamed)))
    return None if compared.lead is reply.lead else failed_request(compared, _CONTROL)


async def _schema_fault(state: DoctorState, own: Payload, reply: Result) -> Check | None:
    """What the lint finds. A keyword that this server may mishandle is the cause if the request works without it."""
    if reply.lead is None:
        return None
    in_called_tool = other_causes.fault_of_the_called_tool(reply)
    restricted = next((fault for fault in other_causes.schema_faults(reply) if not fault.is_error), None)
    tools = other_causes.without_restricted_keywords(own.request.get("tools"), reply.server)
    if restricted and tools != own.request.get("tools"):
        after = await state.client.measure(replace(own, request=own.request | {"tools": tools}))
        if after.ok and (after.calls or reply.kind != "tool_calls"):
            evidence = f"without such keywords, your request gives {_answer(after)}"
            return _explained(reply, in_called_tool or restricted, evidence)
    if in_called_tool and in_called_tool.is_error and may_be_the_models_fault(reply):
        return _explained(reply, in_called_tool)
    return None


def _answer(reply: Result) -> str:
    return listed_calls(reply) if reply.calls else quoted_text(reply)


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
    verdict = failed_request(reply, _CONTROL, f"with that change, your request gives {_answer(after)}")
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
