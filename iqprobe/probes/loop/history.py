"""An agent's conversation. Trimming it never separates a call from its result."""

from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_list, dig
from iqprobe.probes.loop.outcomes import HistoryFacts
from iqprobe.templates.render import Renderer, RenderError
from iqprobe.wire.echo import without_native

Message = dict[str, Any]
TRIMMED = "[trimmed]"
_CHARACTERS_PER_TOKEN = 3.5
_OPEN, _CLOSE = "<tool_response>\n", "\n</tool_response>"
_MARK = "Zq7mark"  # a text that no template writes by itself


def results_as_text(results: list[str]) -> Message:
    """A call that came as text has no id for a result to name, and servers refuse a result without one."""
    return {"role": "user", "content": "\n".join(_OPEN + result + _CLOSE for result in results)}


def _is_result(message: Message) -> bool:
    return message.get("role") == "tool" or (
        message.get("role") == "user" and str(message.get("content")).startswith(_OPEN)
    )


class History:
    def __init__(self, messages: list[Message], tools: Any) -> None:
        self.messages, self._tools = list(messages), tools
        self.trimmed = 0
        self.text_calls = 0  # in the latest round, if that came as text
        self._measured = (0, 0)  # a count from the server, and the characters that it was for

    def note_tokens(self, tokens: int | None) -> None:
        if tokens:
            self._measured = tokens, self._characters()

    def estimate(self) -> int:
        tokens, characters = self._measured
        return max(round(tokens + (self._characters() - characters) / _CHARACTERS_PER_TOKEN), 0)

    def _characters(self) -> int:
        return len(dump_json([list(map(without_native, self.messages)), self._tools]))

    def rounds(self) -> list[range]:
        """Each assistant turn that has results, with them."""
        rounds: list[range] = []
        for index, message in enumerate(self.messages):
            if not _is_result(message):
                continue
            if rounds and rounds[-1].stop == index:
                rounds[-1] = range(rounds[-1].start, index + 1)
            elif index and self.messages[index - 1].get("role") == "assistant":
                rounds.append(range(index - 1, index + 1))
        return rounds

    def trim(self, most_tokens: int) -> None:
        """Blank the oldest results, then drop the oldest rounds whole. The latest round always stays."""
        excess = (self.estimate() - most_tokens) * _CHARACTERS_PER_TOKEN
        old_rounds = self.rounds()[:-1]
        for span in old_rounds:
            for index in span[1:]:
                if excess > 0:
                    excess -= self._blank_result(index)
        dropped: set[int] = set()
        for span in old_rounds:
            if excess > 0:
                dropped.update(span)
                excess -= sum(len(dump_json(without_native(self.messages[index]))) for index in span)
                self.trimmed += sum(TRIMMED not in str(self.messages[index].get("content")) for index in span[1:])
        self.messages = [message for index, message in enumerate(self.messages) if index not in dropped]

    def _blank_result(self, index: int) -> int:
        """Give the number of characters saved. A result that is shorter than the placeholder stays."""
        message = self.messages[index]
        blank = message | ({"content": TRIMMED} if message["role"] == "tool" else results_as_text([TRIMMED]))
        saved = len(dump_json(message)) - len(dump_json(blank))
        if saved <= 0:
            return 0
        self.messages[index] = blank
        self.trimmed += 1
        return saved

    def facts(self, renderer: Renderer | None) -> HistoryFacts:
        facts, rounds = HistoryFacts(len(self.messages), self.trimmed), self.rounds()
        if not rounds or rounds[-1].stop != len(self.messages):
            return facts
        turn, last = self.messages[rounds[-1].start], self.messages[-1]
        facts.calls = len(as_list(dig(turn, "tool_calls"))) or self.text_calls
        facts.results = len(rounds[-1]) - 1 if last["role"] == "tool" else str(last["content"]).count(_OPEN)
        facts.call_kept, facts.result_role = facts.calls > 0, last["role"]
        facts.role_rendered = self._renders_last(renderer) if renderer else None
        return facts

    def _renders_last(self, renderer: Renderer) -> bool:
        messages = [*map(without_native, self.messages[:-1]), self.messages[-1] | {"content": _MARK}]
        try:
            return _MARK in renderer.render_request({"messages": messages, "tools": self._tools})
        except RenderError:
            return False
