"""Which text of the agent's request never reaches the model, and whether the answer uses the tool's result.

Token counts on the agent's own route decide. A rendered chat prompt would not show how the server converts that route.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from iqprobe.agents.agent import Agent
from iqprobe.agents.requests import CALL, RESULT, Slot, first_request, second_request, slots
from iqprobe.agents.shape import Shape
from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.agents.conversation import conversation
from iqprobe.probes.doctor.agents.refusals import shortest_limit
from iqprobe.probes.doctor.agents.turns import AgentClient, Turns
from iqprobe.probes.doctor.diagnosis import SKIPPED, TOO_LITTLE_SHOWN, Check, failed_request, not_proven
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.doctor.step import DoctorState, check, step
from iqprobe.probes.doctor.steps.connection import counter
from iqprobe.probes.doctor.token_counts import prompt_tokens
from iqprobe.probes.doctor.wording import quoted_text
from iqprobe.prompts.conversations import FILLER, FILLER_WORDS
from iqprobe.prompts.unguessable import repeats

_CODES = {None: "TOOLS_IGNORED", "tool": "TOOL_RESULT_DROPPED"}  # by the role of a vital slot


class Losses(NamedTuple):
    tested: list[Slot]
    lost: list[Slot]
    run: str | None

    def arrives(self, name: str) -> bool:
        return any(slot.name == name and slot not in self.lost for slot in self.tested)


@step(conversation, counter)
async def losses(state: DoctorState) -> Losses | None:
    """None if the counts can't tell."""
    held, tokens = state[conversation], state[counter]
    if held is None or held.turns.refusal is held.turns.first:
        return None
    if not (each := await tokens.filler_tokens()) or not await tokens.covers_tools():
        return None
    client, shape = AgentClient(state.client, state.agent), await _counting_shape(state, held.turns.shape)
    # Some APIs take no history that doctor makes up.
    takes_history = bool(prompt_tokens(await client.measure(second_request(shape))))
    build = second_request if takes_history else first_request
    tested = [*slots(shape), CALL, RESULT] if takes_history else slots(shape)
    base = await client.measure(build(shape))
    if not (before := prompt_tokens(base)):
        return None

    async def count_arriving(group: Sequence[Slot]) -> int:
        after = prompt_tokens(await client.measure(build(shape, {slot.name: FILLER for slot in group})))
        return round((after - before) / each) if after else len(group)

    lost = await _find_lost(tested, await count_arriving(tested), count_arriving)
    if any(_is_proven_to_arrive(slot, held.turns) for slot in lost):
        return None  # so the count is not that of the prompt
    return Losses(tested, lost, base.run)


async def _counting_shape(state: DoctorState, shape: Shape) -> Shape:
    """A whole reply has a count more often than a stream has. Short tools save a slow server's time."""
    options = {name: value for name, value in shape.options.items() if name != "stream_options"}
    shape = replace(shape, parameter_kinds=(), schema_fields={})
    shape = replace(shape, tool_kinds=tuple(kind for kind in shape.tool_kinds if kind == "namespace"))
    return replace(shape, options=options | {"stream": False}, limit=await shortest_limit(state))


async def _find_lost(
    group: list[Slot], arriving: int, count_arriving: Callable[[Sequence[Slot]], Awaitable[int]]
) -> list[Slot]:
    """A search by halves. A slot is called lost only by a count of its own group."""
    if arriving >= len(group):
        return []
    if arriving <= 0:
        return group
    halves = group[: len(group) // 2], group[len(group) // 2 :]
    counts = await together(*map(count_arriving, halves))
    found = await together(*(_find_lost(half, n, count_arriving) for half, n in zip(halves, counts, strict=True)))
    return found[0] + found[1]


def _is_proven_to_arrive(slot: Slot, turns: Turns) -> bool:
    if slot is RESULT:
        return turns.second is not None and repeats(turns.second, turns.value)
    return bool(turns.first.calls) and (slot.name == "tool" or (slot.is_vital and slot.role == "user"))


@check("text", "Its text reaches the model", conversation, losses)
async def text(state: DoctorState) -> Check:
    held = state[conversation]
    if held is None or held.turns.refusal is held.turns.first:
        return SKIPPED
    if (found := state[losses]) is None:
        return TOO_LITTLE_SHOWN
    if not found.lost:
        return Check("pass", "every message, tool and result", found.run)
    groups: dict[str, list[Slot]] = {}
    for slot in sorted(found.lost, key=lambda slot: not slot.is_vital):
        groups.setdefault(_code_of(slot), []).append(slot)
    findings = tuple(_loss(state.agent, code, group) for code, group in groups.items())
    if not any(slot.is_vital for slot in found.lost):
        return Check("pass", "some of it is lost", found.run, findings)
    evidence = f"{FILLER_WORDS} more words there add no prompt tokens"
    return Check("fail", run=found.run, findings=findings, evidence=(evidence,))


def _code_of(slot: Slot) -> str:
    if slot.is_vital:
        return _CODES.get(slot.role, "PROMPT_IGNORED")
    if slot is CALL:
        return "TOOL_CALL_DROPPED"
    return "ROLE_DROPPED" if slot.role else "NAMESPACE_DROPPED"


def _loss(agent: Agent, code: str, lost: list[Slot]) -> Finding:
    what = ", or ".join(slot.title for slot in lost)
    message = f"{agent.title} gets no error, but the model never sees {what}"
    if code == "NAMESPACE_DROPPED":
        return Finding(code, message)
    if setting := agent.settings.get(lost[0].role or ""):  # the agent can use another role
        return Finding(code, message, level="warning", fix=setting.text)
    need = "renders " + ", and ".join(slot.title for slot in lost)
    return Finding(code, message, level="error" if lost[0].is_vital else "warning", template_need=need)


@check("result", "Turn 2 uses the result", conversation, losses)
async def result(state: DoctorState) -> Check:
    held, found = state[conversation], state[losses]
    if held is None or held.turns.refusal or (answer := held.turns.second) is None:
        return SKIPPED
    if answer.lead:
        return failed_request(answer).as_symptom().with_replies(answer)
    value = held.turns.value
    if value.casefold() in (answer.text or "").casefold():
        return Check("pass", f"the answer holds its random {value}", answer.run, replies=(answer,))
    if found and RESULT in found.lost:
        return SKIPPED
    did = "calls the tool again" if answer.calls else f"says {quoted_text(answer)}"
    if repeats(answer, value) or (found and found.arrives(RESULT.name)):
        message = f"the result reaches the model, but in place of its value the model {did}"
        warning = Finding("RESULT_NOT_USED", message, level="warning", fix="Try a stronger model.")
        return Check("pass", "the result reaches the model", answer.run, (warning,), replies=(answer,))
    message = "the answer lacks the tool's result, and nothing shows whether that reaches the model"
    return not_proven(message, answer.run, f"given the result, the model {did}")
