"""The requests that follow a call: the true second turn, and histories that doctor makes up from the model's turn."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from iqprobe.core.result import Result
from iqprobe.probes.doctor.client import is_refused
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter
from iqprobe.prompts.conversations import TOOL, Message, PastTurn, Request, message, with_tool
from iqprobe.prompts.unguessable import as_result
from iqprobe.wire.echo import without_native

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
    forms = [PastTurn(turn) for turn in _forms(_own_turn(state))]
    if len(forms) > 1:
        for past in forms:
            if not is_refused(await state[counter].send(past.whole_conversation())):
                return past
    return forms[0]


def _forms(turn: Message) -> Iterator[Message]:
    """Some APIs demand the reasoning back. Others tie its signature or id to one place in one conversation."""
    yield turn
    bare = {key: turn[key] for key in ("role", "content", "tool_calls")}
    if (unsigned := without_native(turn)) != turn and unsigned != bare:
        yield unsigned
    if bare != turn:
        yield bare
