"""Sample replies: the text that a model writes after its prompt, as its own template shows it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from iqprobe.prompts.markers import MARKER, THOUGHT_MARKER, after, before_opener, common_start, is_closing
from iqprobe.templates.behaviour import Behaviour
from iqprobe.templates.facts import opens_thought
from iqprobe.templates.samples import ANSWER, IDS, QUESTION, THOUGHT, PastCall, Samples, parameter, tool

TOOLS = [
    tool("get_weather", {"city": parameter("string"), "days": parameter("integer")}),
    tool("get_time", {"city": parameter("string")}),
]
_CALLS: list[PastCall] = [("get_weather", {"city": "Hangzhou 杭州", "days": 3}), ("get_time", {"city": "Lisbon"})]
_USUAL_THOUGHT = "<think>\n{reasoning}\n</think>\n\n"


class SampleReply(NamedTuple):
    kind: str  # "a call", "parallel calls" or "text"
    variables: dict[str, bool]  # the thinking switch, if the request sets it
    prompt: str
    text: str
    calls: list[PastCall]
    thought: str

    @property
    def content(self) -> str:
        return "" if self.calls else ANSWER

    @property
    def label(self) -> str:
        switches = "".join(f", with {name}={str(value).lower()}" for name, value in self.variables.items())
        return f"{self.kind}{' after reasoning' if self.thought else ''}{switches}"


class ReplyWriter:
    def __init__(self, samples: Samples, behaviour: Behaviour, family_thinks: bool) -> None:
        self._samples, self._behaviour = samples, behaviour
        self._thinks_unless_switched_off = family_thinks or behaviour.facts.generation_prompt_opens_think
        self._kinds = {"a call": _CALLS[:1], "text": []}
        if behaviour.facts.parallel_calls_rendered:
            self._kinds["parallel calls"] = _CALLS

    def replies(self) -> list[SampleReply]:
        """Every kind of reply in every thinking mode. Those that matter most come first."""
        return [
            self._reply(kind, variables, thought)
            for variables, thought in self._thinking_modes()
            for kind in self._kinds
        ]

    def bare_call(self) -> SampleReply:
        """A call without reasoning, which a tool parser can read by itself."""
        return self._reply("a call", dict.fromkeys(self._behaviour.facts.thinking_switches, False), "")

    def _thinking_modes(self) -> Iterator[tuple[dict[str, bool], str]]:
        """Each way to set the thinking switch, and what the model then thinks."""
        names = self._behaviour.facts.thinking_switches
        if not names:
            if self._thinks_unless_switched_off or self._behaviour.thinks:
                yield {}, THOUGHT
            # A template that only shows past reasoning is also used by models that never think.
            if not self._thinks_unless_switched_off:
                yield {}, ""
            return
        on, off = dict.fromkeys(names, True), dict.fromkeys(names, False)
        is_on_by_default = self._prompt({}) != self._prompt(off) and not self._closes_thought({})
        for variables, is_on in (({}, is_on_by_default), (on, True), (off, False)):
            yield variables, THOUGHT if is_on or opens_thought(self._samples, **variables) else ""

    def _prompt(self, variables: dict[str, Any]) -> str:
        return self._samples.text(self._samples.first_turn, TOOLS, **variables)

    def _closes_thought(self, variables: dict[str, bool]) -> bool:
        markers = THOUGHT_MARKER.findall(after(self._prompt(variables), QUESTION))
        return bool(markers) and is_closing(markers[-1])

    def _reply(self, kind: str, variables: dict[str, bool], thought: str) -> SampleReply:
        calls = self._kinds[kind]
        text = self._continuation(calls, variables, thought)
        if text is None:
            text = self._without_reasoning(calls, variables)
            if thought and (markers := self._thought_markers(variables)):
                text = markers[0] + thought + markers[1] + text
            else:
                thought = ""
        for index, (name, _) in enumerate(calls):
            if name not in text:  # the template expects the name inside the call's id, as Kimi's does
                text = text.replace(IDS[index], f"functions.{name}:{index}")
            # An id with a marker of its own, as in Mistral's history, comes from the server and not from the model.
            text = re.sub(rf"(?<={name})(?:{MARKER.pattern}){IDS[index]}", "", text)
        text = self._until_stop(text, calls) if calls else text.partition(ANSWER)[0] + ANSWER
        return SampleReply(kind, variables, self._prompt(variables), text, calls, thought)

    def _turn(self, calls: list[PastCall], variables: dict[str, bool], thought: str) -> str:
        """What follows the question, once the reply is in the history."""
        samples = self._samples
        messages = samples.tool_loop(calls, thought=thought)[: -len(calls)] if calls else samples.answered(thought)
        return after(samples.text(messages, TOOLS, **variables, add_generation_prompt=False), QUESTION)

    def _continuation(self, calls: list[PastCall], variables: dict[str, bool], thought: str) -> str | None:
        """The reply as the history shows it. None if the history does not continue the prompt with this reply."""
        turn, opening = self._turn(calls, variables, thought), after(self._prompt(variables), QUESTION)
        if not turn.startswith(opening.rstrip()):
            return None
        text = turn.removeprefix(opening if turn.startswith(opening) else opening.rstrip())
        has_right_reasoning = thought in text if thought else not THOUGHT_MARKER.search(text)
        return text if has_right_reasoning and _last_word(calls) in text else None

    def _thought_markers(self, variables: dict[str, bool]) -> tuple[str, str] | None:
        """What the model writes before and after its reasoning. None if nothing shows that."""
        if shown := self._continuation(_CALLS[:1], variables, THOUGHT):
            opener, _, rest = shown.partition(THOUGHT)
            if closing_marker := MARKER.search(rest):
                return opener, rest[: closing_marker.end()]
        dialect, template = self._behaviour.dialect, self._samples.renderer.template
        if dialect and dialect.thought:
            form = dialect.thought
        elif any("think>" in text for text in template.texts.values()):
            form = _USUAL_THOUGHT
        else:
            return None
        opener, _, closer = form.partition("{reasoning}")
        return "" if opens_thought(self._samples, **variables) else opener, closer

    def _without_reasoning(self, calls: list[PastCall], variables: dict[str, bool]) -> str:
        if calls:
            text = self._samples.calls_written(calls, TOOLS)
        else:
            header = self._turn(calls, variables, "").partition(ANSWER)[0]
            text = _beyond_opening(header, after(self._prompt(variables), QUESTION)) + ANSWER
        empty_thought = THOUGHT_MARKER.findall(text.partition(_last_word(calls))[0])
        return (after(text, empty_thought[-1]) if empty_thought else text).lstrip()

    def _until_stop(self, text: str, calls: list[PastCall]) -> str:
        """A server stops at the token that ends the turn, and does not show it to a parser."""
        ending = before_opener(self._samples.end_of_turn()).strip()
        stop = (MARKER.findall(ending) or [ending])[-1]
        if stop and (end := text.find(stop, text.rfind(_last_word(calls)))) != -1:
            text = text[:end]
        text = text.rstrip()
        # A turn with calls may end with another token, such as Llama's <|eom_id|>.
        dialect, markers = self._behaviour.dialect, MARKER.findall(text)
        if dialect and markers and not any(markers[-1] in form for form in (dialect.call, dialect.section)):
            return text.removesuffix(markers[-1]).rstrip()
        return text


def _beyond_opening(header: str, opening: str) -> str:
    """The part of a past turn's header that the generation prompt lacks, so that the model writes it."""
    markers = MARKER.findall(opening)
    if markers and markers[-1] in header:
        return after(header, markers[-1])
    return header.removeprefix(common_start(header, opening))


def _last_word(calls: list[PastCall]) -> str:
    """A word near the end of the reply."""
    return calls[-1][1]["city"].split()[0] if calls else ANSWER
