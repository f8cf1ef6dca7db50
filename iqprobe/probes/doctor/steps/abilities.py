"""What an agent can do without. These are listed as working or not, and never decide the verdict."""

from collections.abc import Callable
from typing import Any, NamedTuple

from iqprobe.core.paths import dig
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT
from iqprobe.probes.doctor.client import SHORT_LIMIT, is_refused
from iqprobe.probes.doctor.diagnosis import Ability, Check
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.doctor.step import DoctorState, check
from iqprobe.probes.doctor.steps.call import attempt
from iqprobe.probes.doctor.steps.connection import counter, inspector
from iqprobe.probes.doctor.wording import listed_calls
from iqprobe.prompts.conversations import (
    HELLO,
    QUESTION,
    TOOL,
    Message,
    Request,
    chat,
    function_tool,
    message,
    with_tool,
)
from iqprobe.servers.thinking import thinking_switches

_HELLO = message("user", HELLO)
_SHORTEST_CALL = 24  # tokens
_CALLS_ANYWAY = "the model calls the tool even when it need not"
_TEXT = {"type": "string"}
_NOTE = " ".join(f"Line {number}: the river is calm." for number in range(1, 13))
# Where Chat, Responses and Gemini count the reasoning that they do not show.
_HIDDEN_REASONING = (
    ("usage", "completion_tokens_details", "reasoning_tokens"),
    ("usage", "output_tokens_details", "reasoning_tokens"),
    ("usageMetadata", "thoughtsTokenCount"),
)
_GREETING = "你好，Zoë 🌧"


class Trial(NamedTuple):
    name: str
    request: Request
    works: Callable[[Result], bool]


def _called(result: Result) -> bool:
    return bool(result.reply.calls)


def _choice(name: str, choice: Any, question: Message, works: Callable[[Result], bool]) -> Trial:
    return Trial(f"tool_choice {name}", with_tool(question) | {"tool_choice": choice}, works)


def _arguments(name: str, prompt: str, expected: dict[str, Any], **properties: dict[str, Any]) -> Trial:
    request = with_tool(message("user", prompt), tool=function_tool("save_note", "Save a note.", **properties))
    request["max_tokens"] = FIRST_LIMIT
    return Trial(
        f"{name} arguments",
        request,
        lambda result: result.ok and [call.args for call in result.calls[:1]] == [expected],
    )


# Each choice is tried where the model would do the opposite by itself.
CHOICES = (
    _choice("none", "none", message("user", QUESTION), lambda result: result.ok and result.kind == "text"),
    _choice("required", "required", _HELLO, _called),
    _choice("named", {"type": "function", "function": {"name": TOOL}}, _HELLO, _called),
)
_AUTHOR = {"type": "object", "properties": {"name": _TEXT, "age": {"type": "integer"}}, "required": ["name", "age"]}
ARGUMENTS = (
    _arguments("nested", "Save a note by the author named Ada, aged 36.", {"author": {"name": "Ada", "age": 36}},
               author=_AUTHOR),
    _arguments("empty", "Save a note now.", {}),
    _arguments("long", f'Save a note with exactly this text: "{_NOTE}"', {"text": _NOTE}, text=_TEXT),
    _arguments("non-ASCII", f'Save a note with exactly this text: "{_GREETING}"', {"text": _GREETING}, text=_TEXT),
)  # fmt: skip


def ability_of(name: str, result: Result, works: bool) -> Ability:
    if works:
        return Ability(name, True, "", result.run)
    return Ability(name, False, str(result.lead or f"the reply has {listed_calls(result)}"), result.run)


@check("abilities", "Optional abilities", attempt, inspector, counter)
async def abilities(state: DoctorState) -> Check | None:
    if not state[attempt].has_call:
        return None
    work = [_try(state, trial) for trial in CHOICES]
    if state.options.full:
        work += [_try(state, trial) for trial in ARGUMENTS]
        work += [_try_thinking(state, on=True), _try_thinking(state, on=False)]
    found = await together(*work)
    working = sum(ability.works is True for ability in found)
    return Check("pass", f"{working} of {len(found)} work", found[0].run, abilities=tuple(found))


async def _try(state: DoctorState, trial: Trial) -> Ability:
    client, limit = state.client, _limit(state)
    unforced = client.payload(limit | with_tool(_HELLO))
    calls_anyway = trial.works is _called and _called(
        await client.tasks.once("unforced greeting", lambda: client.experiment(unforced))
    )
    # A forced call would then prove nothing, so it is not waited for. A refusal still would.
    if calls_anyway and not is_refused(result := await state[counter].send(trial.request)):
        return Ability(trial.name, None, _CALLS_ANYWAY, result.run)
    result = await client.experiment(client.payload(limit | trial.request))
    ability = ability_of(trial.name, result, trial.works(result))
    return ability._replace(works=None, detail=_CALLS_ANYWAY) if calls_anyway and ability.works else ability


def _limit(state: DoctorState) -> Request:
    """A model that is forced to call may talk first, and for long. A little over a call's length shows that."""
    reply = state[attempt].reply
    if state.client.limit > SHORT_LIMIT or reply.reasoning or not reply.reply.completion_tokens:
        return {}
    return {"max_tokens": min(max(reply.reply.completion_tokens + 4, _SHORTEST_CALL), SHORT_LIMIT)}


async def _try_thinking(state: DoctorState, *, on: bool) -> Ability:
    tried = []
    for switch in thinking_switches(state[inspector].server, state.client.protocol.name, on):
        tried.append(await _try_switch(state, switch, on=on))
        if tried[-1].works:
            return tried[-1]
    return tried[0]


async def _try_switch(state: DoctorState, switch: Request, *, on: bool) -> Ability:
    request = chat(message("user", "What is 17 times 3?")) | switch
    result = await state.client.experiment(state.client.payload(request))
    thought = bool(result.reasoning) or any(dig(result.reply.document, *at) for at in _HIDDEN_REASONING)
    ability = ability_of(f"thinking {'on' if on else 'off'}", result, result.ok and thought == on)
    if result.ok and not ability.works:
        return ability._replace(detail="the reply has reasoning" if thought else "the reply has no reasoning")
    return ability
