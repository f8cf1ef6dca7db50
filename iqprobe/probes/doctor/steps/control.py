"""The control request: one question that should give one call. Several steps read its replies."""

from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import is_thinking, stop_if_down
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import greeting
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import TOOL

_ENDLESS_CALLS = 3


@step(greeting)
async def first_reply(state: DoctorState) -> Result:
    """A reply that rambles to the limit is left cut, since more tokens would show nothing new."""
    client = state.client
    reply = stop_if_down(await client.send(client.payload(conversations.control(), "call")))
    if is_thinking(reply) and not never_ends(state[greeting], reply):
        return stop_if_down(await client.complete(reply))
    return reply


def never_ends(greeted: Result, reply: Result) -> bool:
    """A model that thinks also runs into a short limit, but not by making one call after another."""
    both_cut = greeted.reply.stop == reply.reply.stop == "length"
    return both_cut and len(reply.reply.calls) >= _ENDLESS_CALLS and not is_thinking(greeted)


def model_output(reply: Result) -> str:
    """A parser's error often quotes what it could not read."""
    return reply.refused_output or reply.reply.text or reply.reasoning or reply.reply.error or ""


def names_the_tool(reply: Result) -> bool:
    return TOOL in dump_json([model_output(reply), reply.reasoning, [sent.name for sent in reply.reply.calls]])
