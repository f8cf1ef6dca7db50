"""Sample conversations, for describing a template and for learning its call syntax.

They are made of words that no template contains, so each word can be found in the prompt. The conversations that test
for faults are in `iqprobe.prompts`, since doctor sends those too.
"""

from collections.abc import Sequence
from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import after, between, common_end, common_start
from iqprobe.templates.messages import REASONING_KEYS, Message, with_content_as_parts
from iqprobe.templates.render import Renderer, RenderError, SandboxPromptRenderer

SAMPLE_PREFIX = "Zq"  # every sample text begins with it
SYSTEM, QUESTION, ANSWER, FOLLOW_UP = "Zqsystem", "Zqquestion", "Zqanswer", "Zqfollowup"
THOUGHT, LAST_THOUGHT, PROSE, DESCRIPTION = "Zqthought", "Zqmusing", "Zqaside", "Zqdescription"
NAMES, KEYS = ("zq_lookup", "zq_fetch"), ("zqalpha", "zqbeta")
VALUES, RESULTS = ("Zqfirst", "Zqsecond"), ("Zqresult", "Zqoutcome")
IDS = ("Zqcallida", "Zqcallidb")  # some templates insist on nine characters

PastCall = tuple[str, Any]  # a name and its arguments


def tool(name: str, properties: dict[str, Any], **keywords: Any) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]} | keywords
    return {"type": "function", "function": {"name": name, "description": DESCRIPTION, "parameters": schema}}


def parameter(kind: Any, **keywords: Any) -> dict[str, Any]:
    return {"type": kind, "description": "Zqabout", **keywords}


TOOLS = [tool(name, {key: parameter("string") for key in KEYS}) for name in NAMES]
CALLS: list[PastCall] = [(name, {KEYS[0]: value}) for name, value in zip(NAMES, VALUES, strict=True)]


def chat_message(role: str, content: Any, thought: str | None = None) -> Message:
    message = {"role": role, "content": content}
    return message | dict.fromkeys(REASONING_KEYS, thought) if thought else message


class Samples:
    """Builds the sample conversations in a form that the template accepts, and renders each of them once."""

    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self.as_server = SandboxPromptRenderer(renderer)  # for whole requests
        self._rendered: dict[str, str | RenderError] = {}
        question = chat_message("user", QUESTION)
        self.first_turn = [chat_message("system", SYSTEM), question]
        self.refuses_system = self.render(self.first_turn) is None and self.render([question]) is not None
        if self.refuses_system:
            self.first_turn = [question]

    def render(self, messages: list[Message], tools: Any = TOOLS, /, **variables: Any) -> str | None:
        """None if the template raises an error."""
        rendered = self._prompt_or_error(messages, tools, variables)
        return rendered if isinstance(rendered, str) else None

    def error(self, messages: list[Message], tools: Any = TOOLS) -> RenderError | None:
        rendered = self._prompt_or_error(messages, tools, {})
        return None if isinstance(rendered, str) else rendered

    def text(self, messages: list[Message], tools: Any = TOOLS, /, **variables: Any) -> str:
        """Empty if the template raises an error."""
        return self.render(messages, tools, **variables) or ""

    def history_text(self, messages: list[Message], tools: Any = TOOLS) -> str:
        """The prompt without the generation prompt at its end."""
        return self.text(messages, tools, add_generation_prompt=False)

    def _prompt_or_error(self, messages: list[Message], tools: Any, variables: dict[str, Any]) -> str | RenderError:
        key = repr((messages, None if tools is TOOLS else [tools], variables))
        if key not in self._rendered:
            if self.renderer.forms.needs_parts:
                messages = [with_content_as_parts(message) for message in messages]
            messages = self.renderer.forms.with_needed_reasoning(messages)
            try:
                self._rendered[key] = self.renderer.render(messages, tools, variables)
            except RenderError as error:
                self._rendered[key] = error
        return self._rendered[key]

    def tool_loop(
        self,
        calls: Sequence[PastCall] = CALLS[:1],
        *,
        content: str | None = "",
        thought: str | None = None,
        results: Sequence[str] = RESULTS,
    ) -> list[Message]:
        """The first turn, an assistant's turn with calls, and their results."""
        tool_calls, result_messages = [], []
        for call_id, (name, args), result in zip(IDS, calls, results, strict=False):
            needs_encoding = self.renderer.forms.needs_string_arguments and not isinstance(args, str)
            arguments = dump_json(args) if needs_encoding else args
            tool_calls.append({"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}})
            result_messages.append(chat_message("tool", result) | {"name": name, "tool_call_id": call_id})
        return [
            *self.first_turn,
            chat_message("assistant", content, thought) | {"tool_calls": tool_calls},
            *result_messages,
        ]

    def answered(self, thought: str | None = None) -> list[Message]:
        return [*self.first_turn, chat_message("assistant", ANSWER, thought)]

    def followed_up(self, thought: str | None = None) -> list[Message]:
        return [*self.answered(thought), chat_message("user", FOLLOW_UP)]

    def long_history(self) -> list[Message]:
        """A whole tool loop with reasoning, and then the user's next turn."""
        return [
            *self.tool_loop(thought=THOUGHT),
            chat_message("assistant", ANSWER, LAST_THOUGHT),
            chat_message("user", FOLLOW_UP),
        ]

    def end_of_turn(self) -> str:
        return after(self.history_text(self.answered()), ANSWER)

    def calls_written(self, calls: Sequence[PastCall], tools: Any = TOOLS) -> str:
        """The text of a turn with these calls, without the header that opens every assistant's turn."""
        turn = after(self.history_text(self.tool_loop(calls)[: -len(calls)], tools), QUESTION)
        if calls[0][0] not in turn and IDS[0] not in turn:  # some write a call only once its result is there
            turn = after(self.history_text(self.tool_loop(calls), tools), QUESTION).partition(RESULTS[0])[0]
            if (end := self.end_of_turn().strip()) and end in after(turn, calls[0][0]):
                turn = turn[: turn.rindex(end)]
        opened = common_start(turn, after(self.text(self.first_turn, tools), QUESTION))
        header = common_start(turn, between(self.history_text(self.answered(), tools), QUESTION, ANSWER))
        if not (header[-1:].isspace() or header.endswith((">", "]", ":"))):
            header = ""  # the two turns only happen to begin with the same letters
        return turn[max(len(opened), len(header)) :].strip()

    def without_end_of_turn(self, written: str) -> str:
        return written.removesuffix(common_end(written, self.end_of_turn().rstrip())).rstrip()
