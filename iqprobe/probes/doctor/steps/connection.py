"""The first steps: the endpoint answers a greeting with text."""

from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import is_thinking
from iqprobe.probes.doctor.diagnosis import Check, failed_request
from iqprobe.probes.doctor.inspector import ServerInspector
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.token_counts import TokenCounter
from iqprobe.probes.doctor.tracer import Tracer
from iqprobe.probes.doctor.wording import quoted_text
from iqprobe.prompts import conversations

# With these the server did its part, and a bad template may be why the model did not.
_BAD_TEXT = ("EMPTY_MESSAGE", "TEXT_UNREADABLE")


@step()
async def greeting(state: DoctorState) -> Result:
    client = state.client
    reply = await client.send(client.payload(conversations.greeting()))
    return await client.complete(reply) if is_thinking(reply) else reply


@step(greeting)
async def inspector(state: DoctorState) -> ServerInspector:
    return await ServerInspector.open(state.client, _model(state[greeting]), state.options.template)


@step(greeting)
async def counter(state: DoctorState) -> TokenCounter:
    return TokenCounter(state.client, state[greeting])


@step(inspector, counter)
async def tracer(state: DoctorState) -> Tracer:
    return Tracer(state.client, state[inspector], state[counter])


def _model(reply: Result) -> str | None:
    return reply.exchange.model if reply.exchange else None


def _fails_with(reply: Result, *codes: str) -> bool:
    return reply.lead is not None and reply.lead.code in codes


@check("reach", "The endpoint answers", greeting)
async def reach(state: DoctorState) -> Check:
    reply = state[greeting]
    if not (reply.tested or reply.reply.has_message or _fails_with(reply, "AUTH_FAILED", "UNKNOWN_MODEL")):
        return failed_request(reply)
    return Check("pass", (reply.exchange and reply.exchange.url) or "", reply.run)


@check("key", "It takes the key", greeting)
async def key(state: DoctorState) -> Check:
    reply = state[greeting]
    if _fails_with(reply, "AUTH_FAILED"):
        return failed_request(reply)
    if reply.exchange is None:
        return Check("skipped", "no chat request was sent")
    return Check("pass", "" if state.client.session.endpoint.key else "none was set or asked for", reply.run)


@check("model", "It has the model", greeting)
async def model(state: DoctorState) -> Check:
    reply = state[greeting]
    if _fails_with(reply, "UNKNOWN_MODEL"):
        return failed_request(reply)
    return Check("pass", _model(reply) or "the server needs no name", reply.run)


@check("text", "Text comes back", greeting)
async def text(state: DoctorState) -> Check:
    reply = state[greeting]
    if reply.lead:
        return failed_request(reply).as_symptom(_fails_with(reply, *_BAD_TEXT)).with_replies(reply)
    return Check("pass", quoted_text(reply, 40), reply.run, replies=(reply,))
