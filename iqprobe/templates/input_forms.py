"""Which forms of content and of arguments a template takes. Servers find this out too, and convert requests to fit."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.conversations import WEATHER_TOOL
from iqprobe.templates.messages import Message, with_content_as_parts, with_reasoning

_WORD = "Zqword"
_QUESTION: Message = {"role": "user", "content": _WORD}


def prints_parts_as_list(prompt: str, text: str) -> bool:
    """Whether a text part was written out as Python or JSON, with its keys."""
    return bool(re.search(rf"""text\\?["']: ?\\?["']{text}""", prompt))


class InputForms:
    """Each answer is measured when it is first needed."""

    def __init__(self, render: Callable[[list[Message], Any], str]) -> None:
        """`render` takes messages and tools, and gives an empty prompt if the template raises an error."""
        self._render = render

    @cached_property
    def reads_parts(self) -> bool:
        prompt = self._prompt_of(with_content_as_parts(_QUESTION))
        return _WORD in prompt and not prints_parts_as_list(prompt, _WORD)

    @cached_property
    def needs_parts(self) -> bool:
        return _WORD not in self._prompt_of(_QUESTION) and self.reads_parts

    @cached_property
    def needs_string_arguments(self) -> bool:
        arguments = {"city": _WORD}
        return not self._writes(arguments) and self._writes(dump_json(arguments))

    @cached_property
    def reads_late_system(self) -> bool:
        """vLLM and SGLang ask this with the same conversation."""
        system, user = ({"role": role, "content": "Hello."} for role in ("system", "user"))
        return _WORD in self._render([system, user, system | {"content": _WORD}, user], None)

    @cached_property
    def needed_reasoning(self) -> str | None:
        """What an assistant's turn must have as its reasoning, or None if the template renders a turn without any."""
        answered = [_QUESTION, {"role": "assistant", "content": "Hello."}, _QUESTION]
        for messages in (answered, _tool_round({"city": _WORD})):
            if not self._render_in_form(messages):
                for reasoning in ("", "Let me see."):
                    if self._render_in_form([with_reasoning(message, reasoning) for message in messages]):
                        return reasoning
        return None

    def with_needed_reasoning(self, messages: list[Message]) -> list[Message]:
        if all(message.get("role") != "assistant" for message in messages) or self.needed_reasoning is None:
            return messages
        return [with_reasoning(message, self.needed_reasoning) for message in messages]

    def _prompt_of(self, message: Message) -> str:
        """Some templates fail without tools, and others with them."""
        return self._render([message], None) or self._render([message], [WEATHER_TOOL])

    def _writes(self, arguments: Any) -> bool:
        return _WORD in self._render_in_form(self.with_needed_reasoning(_tool_round(arguments)))

    def _render_in_form(self, messages: list[Message]) -> str:
        if self.needs_parts:
            messages = [with_content_as_parts(message) for message in messages]
        return self._render(messages, [WEATHER_TOOL])


def _tool_round(arguments: Any) -> list[Message]:
    name, call_id = WEATHER_TOOL["function"]["name"], "call00000"
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "user", "content": "What is the weather?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "Rain", "name": name, "tool_call_id": call_id},
    ]
