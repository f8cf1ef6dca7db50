"""What an agent can do without: listed as working or not, and never the verdict."""

from collections.abc import Callable
from typing import Any, NamedTuple

from iqprobe.core.paths import dig
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT
from iqprobe.probes.doctor import scripts
from iqprobe.probes.doctor.calling import shown_calls
from iqprobe.probes.doctor.diagnosis import Ability, Check
from iqprobe.probes.doctor.exam import Exam
from iqprobe.probes.doctor.scripts import PARALLEL_PROMPT, QUESTION, TOOL, Request, chat, function_tool, said, with_tool
from iqprobe.probes.doctor.visit import SHORT_LIMIT

_HELLO = said("user", scripts.HELLO)
_TEXT = {"type": "string"}
_NOTE = " ".join(f"Line {number}: the river is calm." for number in range(1, 13))
_GREETING = "你好，Zoë 🌧"


class Trial(NamedTuple):
    name: str
    request: Request
    works: Callable[[Result], bool]


def _called(result: Result) -> bool:
    return bool(result.reply.calls)


def _choice(name: str, choice: Any, message: dict[str, Any], works: Callable[[Result], bool]) -> Trial:
    return Trial(f"tool_choice {name}", with_tool(message) | {"tool_choice": choice}, works)


def _arguments(name: str, prompt: str, expected: dict[str, Any], **properties: dict[str, Any]) -> Trial:
    request = with_tool(said("user", prompt), tool=function_tool("save_note", "Save a note.", **properties))
    request["max_tokens"] = FIRST_LIMIT
    return Trial(
        f"{name} arguments",
        request,
        lambda result: result.ok and [call.args for call in result.calls[:1]] == [expected],
    )


# Each choice is tried where the model would do the opposite by itself.
CHOICES = (
    _choice("none", "none", QUESTION, lambda result: result.ok and result.kind == "text"),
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


def _ability(name: str, result: Result, works: bool) -> Ability:
    if works:
        return Ability(name, True, "", result.run)
    return Ability(name, False, str(result.lead or f"the reply has {shown_calls(result)}"), result.run)


async def parallel(exam: Exam) -> Check:
    """The ability is optional, but calls or results that vanish without an error are a fault."""
    visit = exam.visit
    if not exam.has_call:
        return Check("skipped")
    request = with_tool(said("user", PARALLEL_PROMPT))
    result = await visit.experiment(visit.payload(request | {"parallel_tool_calls": True}, stream=True))
    if not result.reply.has_message:
        result = await visit.experiment(visit.payload(request, stream=True))
    ability = _ability("parallel calls", result, result.ok and len(result.reply.calls) > 1)
    visit.abilities.append(ability)
    sightings = [await exam.sight.glance(part) for part in scripts.parallel_parts(visit.past)]
    for sighting in sightings:
        if sighting.fate == "dropped":
            check = exam.sight.blame(sighting)
            visit.abilities[-1] = ability._replace(works=False, detail=check.findings[0].message)
            if len(result.reply.calls) > 1 or sighting.part.code == "TOOL_RESULT_DROPPED":
                return check
            check.findings[0].level = "warning"
            visit.warnings += check.findings
    if all(sighting.is_proven for sighting in sightings):
        return Check("pass", "both calls and both results", sightings[0].run)
    return Check(
        "skipped", "the endpoint shows too little to tell" if ability.works else "the model makes one at a time"
    )


async def list_abilities(exam: Exam) -> None:
    visit = exam.visit
    # A model that is forced to call may talk first, and for long. A little over a call's length shows that.
    brief = min(max((exam.call.reply.completion_tokens or SHORT_LIMIT) + 4, 24), SHORT_LIMIT)
    limit = {"max_tokens": brief} if visit.limit == SHORT_LIMIT and not exam.call.reasoning else {}
    unforced = None
    for trial in (*CHOICES, *(ARGUMENTS if exam.full else ())):
        result = await visit.experiment(visit.payload(limit | trial.request))
        ability = _ability(trial.name, result, trial.works(result))
        if ability.works and trial.works is _called:
            unforced = unforced or await visit.experiment(visit.payload(limit | with_tool(_HELLO)))
            if _called(unforced):
                ability = ability._replace(works=None, detail="the model calls the tool even when it need not")
        visit.abilities.append(ability)
    for wanted in (True, False) if exam.full else ():
        visit.abilities.append(await _thinking(exam, wanted))


async def _thinking(exam: Exam, wanted: bool) -> Ability:
    request = chat(said("user", "What is 17 times 3?")) | _switch(exam, wanted)
    result = await exam.visit.experiment(exam.visit.payload(request))
    hidden = dig(result.reply.document, "usage", "completion_tokens_details", "reasoning_tokens")
    thought = bool(result.reasoning or hidden)
    ability = _ability(f"thinking {'on' if wanted else 'off'}", result, result.ok and thought == wanted)
    told = f"the reply has {'' if thought else 'no '}reasoning"
    return ability._replace(detail=told) if result.ok and not ability.works else ability


def _switch(exam: Exam, wanted: bool) -> Request:
    """Servers that run a template take its switch. The rest take an effort."""
    if exam.visit.session.server in (None, "ollama"):
        return {"reasoning_effort": "low" if wanted else "none"}
    return {"chat_template_kwargs": {"enable_thinking": wanted, "thinking": wanted}}
