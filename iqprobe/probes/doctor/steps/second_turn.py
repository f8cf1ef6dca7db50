"""The requests that follow a call: the true second turn, and histories that doctor makes up from the model's turn."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter
from iqprobe.prompts.conversations import TOOL, Message, PastTurn, Request, message, with_tool
from iqprobe.prompts.unguessable import as_result
from iqprobe.wire.echo import without_native
from iqprobe.wire.gemini.request import NO_SIGNATURE

ADDS_HISTORY = "the first turn works; this one adds the call and its result"


class SecondTurn(NamedTuple):
    request: Request
    value: str  # the random value in the tool's result
    reply: Result


def _own_turn(state: DoctorState) -> Message:
    return state.client.protocol.echo(state[attempt].reply.reply.document)


@step(attempt)
async def second_turn(state: DoctorState) -> SecondTurn | None:
    """The model's turn goes back exactly as it came, after the question that it answered."""
    if not state[attempt].has_call:
        return None
    client, turn = state.client, _own_turn(state)
    value = client.random_value("result")
    results = [message("tool", as_result(TOOL, value)) | {"tool_call_id": call["id"]} for call in turn["tool_calls"]]
    request = with_tool(*client.payload_of(state[attempt].reply).request["messages"], turn, *results)
    reply = await client.ask(replace(client.payload(request, stream=True), expect_text=value))
    return SecondTurn(request, value, reply)


@step(attempt, counter)
async def past_turn(state: DoctorState) -> PastTurn:
    """The form of the model's turn that the API accepts in a history that doctor made up."""
    if not state[attempt].has_call:
        return PastTurn()
    turn, tokens = _own_turn(state), state[counter]
    own, others = PastTurn(turn), list(_without_reasoning(turn))
    reply = await tokens.send(own.whole_conversation())
    if not is_refused(reply):
        return own
    if reply.lead and reply.lead.has_tag("history_rule"):
        others.append(_with_placeholders(turn))
    for past in map(PastTurn, others):
        # Some APIs check only the tool loop in progress, which the whole conversation does not end in.
        replies = await together(tokens.send(past.whole_conversation()), tokens.send(past.two_rounds()))
        if not any(map(is_refused, replies)):
            return past
    return own


def _bare(turn: Message) -> Message:
    return {key: turn[key] for key in ("role", "content", "tool_calls")}


def _without_reasoning(turn: Message) -> Iterator[Message]:
    """Some APIs tie the signature or the id of reasoning to one place in one conversation."""
    bare = _bare(turn)
    if (unsigned := without_native(turn)) != turn and unsigned != bare:
        yield unsigned
    if bare != turn:
        yield bare


def _with_placeholders(turn: Message) -> Message:
    """Others demand a signature on each call, or reasoning on each turn even if the model gave none."""
    if any("extra_content" in call for call in turn["tool_calls"]):
        unchecked = {"extra_content": {"google": {"thought_signature": NO_SIGNATURE}}}
        return _bare(turn) | {"tool_calls": [call | unchecked for call in turn["tool_calls"]]}
    return _bare(turn) | {"reasoning_content": turn.get("reasoning_content") or " "}
