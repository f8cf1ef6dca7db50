"""Conversations made of words that no template holds, so that each can be looked for in the prompt."""

from collections.abc import Sequence
from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import after, between, common_end, common_start
from iqprobe.templates.messages import REASONING_KEYS, Message
from iqprobe.templates.render import EDGE_TOKENS, Renderer, RenderError

SYSTEM, QUESTION, ANSWER, FOLLOW_UP = "Zqsystem", "Zqquestion", "Zqanswer", "Zqfollowup"
THOUGHT, LAST_THOUGHT, ASIDE, DESCRIPTION = "Zqthought", "Zqmusing", "Zqaside", "Zqdescription"
NAMES, KEYS = ("zq_lookup", "zq_fetch"), ("zqalpha", "zqbeta")
VALUES, RESULTS = ("Zqfirst", "Zqsecond"), ("Zqresult", "Zqoutcome")
IDS = ("Zqcallida", "Zqcallidb")  # some templates insist on nine characters
# Shown in place of tokens that a bare template file does not give.
STAND_INS = {name: f"<{name}>" for name in EDGE_TOKENS}

PastCall = tuple[str, Any]  # a name and its arguments


def tool(name: str, properties: dict[str, Any], **keywords: Any) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]} | keywords
    return {"type": "function", "function": {"name": name, "description": DESCRIPTION, "parameters": schema}}


def parameter(kind: Any, **keywords: Any) -> dict[str, Any]:
    return {"type": kind, "description": "Zqabout", **keywords}


TOOLS = [tool(name, {key: parameter("string") for key in KEYS}) for name in NAMES]
CALLS: list[PastCall] = [(name, {KEYS[0]: value}) for name, value in zip(NAMES, VALUES, strict=True)]


def said(role: str, content: Any, thought: str | None = None) -> Message:
    return {"role": role, "content": content, **(dict.fromkeys(REASONING_KEYS, thought) if thought else {})}


def _with_parts(message: Message) -> Message:
    text = message["content"]
    return message | {"content": [{"type": "text", "text": text}]} if isinstance(text, str) else message


class Scene:
    """Renders those conversations in a form that the template accepts, if there is one."""

    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self.error: RenderError | None = None  # of the last render
        self.tools: Any = TOOLS
        self.opening = [said("system", SYSTEM), said("user", QUESTION)]
        self.string_arguments = False
        self.content_parts = False
        self._shown: dict[str, str | RenderError] = {}
        if QUESTION not in self.text(self.opening[1:], None) + self.text(self.opening[1:]):
            self.content_parts = True
            self.content_parts = QUESTION in self.text(self.opening[1:], None)
        if self.show(self.opening) is None and self.show(self.opening[1:]) is not None:
            self.opening = self.opening[1:]
        if VALUES[0] not in (self.show(self.loop()) or ""):
            self.string_arguments = True
            self.string_arguments = VALUES[0] in (self.show(self.loop()) or "")

    def show(self, messages: list[Message], tools: Any = ..., /, **variables: Any) -> str | None:
        """None if the template raises."""
        messages = [_with_parts(message) for message in messages] if self.content_parts else messages
        key = repr((messages, tools, variables))
        if key not in self._shown:
            try:
                self._shown[key] = self.renderer.render(messages, self.tools if tools is ... else tools, variables)
            except RenderError as error:
                self._shown[key] = error
        shown = self._shown[key]
        self.error = None if isinstance(shown, str) else shown
        return shown if isinstance(shown, str) else None

    def text(self, messages: list[Message], tools: Any = ..., /, **variables: Any) -> str:
        return self.show(messages, tools, **variables) or ""

    def finished(self, messages: list[Message], tools: Any = ...) -> str:
        """Without the generation prompt."""
        return self.text(messages, tools, add_generation_prompt=False)

    def loop(
        self,
        calls: Sequence[PastCall] = CALLS[:1],
        *,
        content: str | None = "",
        thought: str | None = None,
        results: Sequence[str] = RESULTS,
        ids: Sequence[str] = IDS,
    ) -> list[Message]:
        """The opening, a turn with calls, and their results."""
        made, answered = [], []
        for call_id, (name, args), result in zip(ids, calls, results, strict=False):
            arguments = dump_json(args) if self.string_arguments and not isinstance(args, str) else args
            made.append({"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}})
            answered.append(said("tool", result) | {"name": name, "tool_call_id": call_id})
        return [*self.opening, said("assistant", content, thought) | {"tool_calls": made}, *answered]

    def answered(self, thought: str | None = None) -> list[Message]:
        return [*self.opening, said("assistant", ANSWER, thought)]

    def followed_up(self, thought: str | None = None) -> list[Message]:
        return [*self.answered(thought), said("user", FOLLOW_UP)]

    def long_history(self) -> list[Message]:
        """A whole tool loop with reasoning, and then the user's next turn."""
        return [*self.loop(thought=THOUGHT), said("assistant", ANSWER, LAST_THOUGHT), said("user", FOLLOW_UP)]

    def end_of_turn(self) -> str:
        return after(self.finished(self.answered()), ANSWER)

    def calls_written(self, calls: Sequence[PastCall], tools: Any = ...) -> str:
        """A turn with these calls, from where a plain answer has its text to the end."""
        turn = after(self.finished(self.loop(calls)[: -len(calls)], tools), QUESTION)
        if calls[0][0] not in turn and IDS[0] not in turn:  # some write a call only once its result is there
            turn = after(self.finished(self.loop(calls), tools), QUESTION).partition(RESULTS[0])[0]
            if (end := self.end_of_turn().strip()) and end in after(turn, calls[0][0]):
                turn = turn[: turn.rindex(end)]
        opened = common_start(turn, after(self.text(self.opening, tools), QUESTION))
        header = common_start(turn, between(self.finished(self.answered(), tools), QUESTION, ANSWER))
        is_whole = header[-1:].isspace() or header.endswith((">", "]", ":"))
        return turn[max(len(opened), len(header) if is_whole else 0) :].strip()

    def without_end_of_turn(self, written: str) -> str:
        return written.removesuffix(common_end(written, self.end_of_turn().rstrip())).rstrip()
