"""The ways to make a request smaller, in any protocol, and what has to stay for it to remain valid."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from iqprobe.core.paths import FieldPath, as_dict, as_list, dig, leaves
from iqprobe.core.request_view import RequestView, Turn
from iqprobe.schemas.tools import SCHEMA_KEYS, read_tools
from iqprobe.wire.protocol import Protocol

Request = dict[str, Any]
Unit = tuple[FieldPath, ...]  # places that are removed together

_NEED_TOOLS = ("tool_choice", "parallel_tool_calls", "function_call", "toolConfig", "tool_config")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
_OPTION_GROUPS = ("options", "generationConfig", "generation_config")
_TEXT_KEYS = ("content", "text", "description", "system", "instructions", "input", "output", "reasoning_content")
_WORD = re.compile(r"\s*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]{1,40})\s*|\s+")
_PIECES_PER_TEXT = 64


class Cuts(NamedTuple):
    what: str
    units: Sequence[Unit]
    apply: Callable[[Sequence[Unit]], Request]
    likely_needed: Sequence[Unit] = ()  # all the others are tried at once first


@dataclass(slots=True)
class Cutter:
    protocol: Protocol
    needed_tools: set[str]
    message_words: set[str]  # of the server's message
    keep_question: bool  # keep the last question, what follows it, and the tools as they are written
    keep_a_tool: bool
    keep_sampling: bool  # the fault is in what the model wrote

    def passes(self, current: Callable[[], Request]) -> Iterator[Cuts]:
        """Each is made from the request as the one before left it."""
        for step in (self._tools, self._messages, self._options, self._parallel_calls, self._parts):
            yield step(current())
        for depth in count(1):
            if self.keep_question or not (keywords := self._keyword_paths(current(), depth)):
                break
            yield self._keywords(current(), keywords)
        yield self._texts(current())

    def allows(self, request: Request, current: Request) -> bool:
        """A cut may leave a flaw that was there, since that may be the fault, but may not add one."""
        key, was, now = self.protocol.prompt_key, self.protocol.asked(current), self.protocol.asked(request)
        before, after = _dialogue(was), _dialogue(now)
        return (
            bool(request.get(key))
            and _empty_lists(request[key]) <= _empty_lists(current[key])
            and ("user" in after or "user" not in before)
            and (after[:1] == ["user"] or before[:1] != ["user"])
            and (after[-1:] != ["assistant"] or before[-1:] == ["assistant"])
            and bool(now.tools or not (was.tools and self.keep_a_tool))
            and bool(was.stream or not now.stream)
        )

    def _tools(self, request: Request) -> Cuts:
        view = self.protocol.asked(request)
        units, named = [], []
        for index, tool in enumerate(read_tools(view.tools, view.tools_at)):
            if tool.name not in self.needed_tools:
                units.append((tool.at[:-1] if tool.shape == "nested" else tool.at,))
                if tool.name in self.message_words or self._names_position(index):
                    named.append(units[-1])
        return Cuts("tools", units, partial(_without_tools, request, view.tools_at), named)

    def _names_position(self, index: int) -> bool:
        return str(index) in self.message_words and bool(self.message_words & {"tools", "function_declarations"})

    def _messages(self, request: Request) -> Cuts:
        key, turns = self.protocol.prompt_key, self.protocol.asked(request).turns
        question = _question_index(turns, key)
        groups = _message_groups(turns, key, len(as_list(request.get(key))))
        groups = [group for group in groups if not (self.keep_question and group[-1] >= question)]
        units = [tuple((key, index) for index in group) for group in groups]
        asking = [unit for unit in units if (key, question) in unit]
        return _removal("messages", request, units, asking)

    def _parallel_calls(self, request: Request) -> Cuts:
        if self.keep_question:
            return _removal("calls", request, [])
        pairs = _calls_with_results(self.protocol.asked(request).turns)
        units = [(turn.calls[n].at, result.at) for turn, n, result in pairs if n is not None and len(turn.calls) > 1]
        # Gemini's call and result are each the one field of a part.
        return _removal("calls", request, [tuple(map(_list_entry, unit)) for unit in units])

    def _parts(self, request: Request) -> Cuts:
        key, turns = self.protocol.prompt_key, self.protocol.asked(request).turns
        paired = {turn.at for turn in turns} | {_list_entry(call.at) for turn in turns for call in turn.calls}
        last = _question_index(turns, key) if self.keep_question else None
        paths: list[FieldPath] = [
            (key, index, field, position)
            for index, message in enumerate(as_list(request.get(key))[:last])
            for field in ("content", "parts")
            if len(parts := as_list(dig(message, field))) > 1
            for position in range(len(parts))
        ]
        return _removal("parts of messages", request, [(path,) for path in paths if path not in paired])

    def _options(self, request: Request) -> Cuts:
        view = self.protocol.asked(request)
        fixed = {"model", self.protocol.prompt_key, view.tools_at[0], *_LIMITS}
        fixed |= {"previous_response_id", "conversation", *(_NEED_TOOLS if self.keep_question else ())}
        paths: list[FieldPath] = [(key,) for key in request if key not in _OPTION_GROUPS or not request[key]]
        paths += [(group, key) for group in _OPTION_GROUPS for key in as_dict(request.get(group))]
        free = [at for at in paths if at[-1] not in fixed and not self._makes_output_repeatable(at, dig(request, *at))]
        # `stream_options` is refused without a stream.
        units = [(at, ("stream_options",)) if at == ("stream",) else (at,) for at in free]
        return _removal("options", request, units, [unit for unit in units if unit[0][-1] in self.message_words])

    def _makes_output_repeatable(self, at: FieldPath, value: Any) -> bool:
        return self.keep_sampling and (at[-1] == "seed" or (at[-1] == "temperature" and value == 0))

    def _keyword_paths(self, request: Request, depth: int) -> list[FieldPath]:
        view = self.protocol.asked(request)
        level = [tool.at for tool in read_tools(view.tools, view.tools_at) if not tool.built_in]
        for _ in range(depth):
            level = [(*at, step) for at in level for step in _steps(dig(request, *at))]
        return level

    def _keywords(self, request: Request, paths: list[FieldPath]) -> Cuts:
        units: list[Unit] = [(at, *_requirement(request, at)) for at in paths if not _is_required(request, at)]
        named = [unit for unit in units if self._is_named(unit[0], dig(request, *unit[0]))]
        return _removal("schema keywords", request, units, named)

    def _is_named(self, at: FieldPath, value: Any) -> bool:
        keys = {step for path, _ in leaves(value) for step in path} | {at[-1]}
        return bool(keys & self.message_words - {"type"})

    def _texts(self, request: Request) -> Cuts:
        view = self.protocol.asked(request)
        key, kept = self.protocol.prompt_key, _question_index(view.turns, self.protocol.prompt_key)
        texts = {
            at: _pieces(value)
            for at, value in leaves(request)
            if isinstance(value, str) and at[-1] in _TEXT_KEYS
            if not (self.keep_question and (at[0] == view.tools_at[0] or (at[0] == key and at[1:2] >= (kept,))))
            if not (self.keep_question and at == (key,))
        }
        units: list[Unit] = [((*at, n),) for at, pieces in texts.items() if len(pieces) > 1 for n in range(len(pieces))]
        return Cuts("text", units, partial(_shortened, request, texts))


def _removal(what: str, request: Request, units: Sequence[Unit], likely_needed: Sequence[Unit] = ()) -> Cuts:
    return Cuts(what, units, partial(_without, request), likely_needed)


def _without(request: Request, units: Sequence[Unit]) -> Request:
    edited: Request = _edited(request, dict.fromkeys(at for unit in units for at in unit))
    return edited


def _edited(value: Any, changes: dict[FieldPath, str | None]) -> Any:
    """A copy with each place set to its text, or removed. What is untouched is shared."""
    below: dict[str | int, dict[FieldPath, str | None]] = {}
    for at, text in changes.items():
        if not at:
            return text
        below.setdefault(at[0], {})[at[1:]] = text
    kept = {
        step: _edited(value[step], below[step]) if step in below else value[step]
        for step in _steps(value)
        if below.get(step, {}).get((), "") is not None
    }
    return kept if isinstance(value, dict) else list(kept.values())


def _steps(value: Any) -> Sequence[str | int]:
    return list(value) if isinstance(value, dict) else range(len(as_list(value)))


def _without_tools(request: Request, tools_at: FieldPath, units: Sequence[Unit]) -> Request:
    smaller = _without(request, units)
    entries = enumerate(as_list(dig(smaller, *tools_at)))
    smaller = _without(smaller, [((*tools_at, index),) for index, entry in entries if not any(read_tools(entry))])
    if any(read_tools(dig(smaller, *tools_at))):
        return smaller
    return _without(smaller, [(tools_at, *((key,) for key in _NEED_TOOLS))])


def _shortened(request: Request, texts: dict[FieldPath, list[str]], units: Sequence[Unit]) -> Request:
    """A text that would be left empty keeps its first word."""
    gone, changes = {unit[0] for unit in units}, {}
    for at in {place[:-1] for place in gone}:
        text = "".join(piece for index, piece in enumerate(texts[at]) if (*at, index) not in gone)
        changes[at] = text.strip() or _WORD.findall(texts[at][0])[0].strip() or "."
    edited: Request = _edited(request, changes)
    return edited


def _pieces(text: str) -> list[str]:
    words = _WORD.findall(text)
    size = len(words) // _PIECES_PER_TEXT + 1
    return ["".join(words[start : start + size]) for start in range(0, len(words), size)]


def _is_required(request: Request, at: FieldPath) -> bool:
    """What some server demands of every tool, or what its keyword would be invalid without."""
    *_, parent, key = at
    if parent in SCHEMA_KEYS and "name" in as_dict(dig(request, *at[:-2])):
        return key in ("type", "properties")
    if parent == "properties":
        return False
    is_declaration = any(schema_key in as_dict(dig(request, *at[:-1])) for schema_key in ("name", *SCHEMA_KEYS))
    return key in ("type", "items") or (is_declaration and key in ("name", *SCHEMA_KEYS)) or key == 0


def _requirement(request: Request, at: FieldPath) -> list[FieldPath]:
    """A property's entry in `required`, which can't stay without it."""
    required = as_list(dig(request, *at[:-2], "required")) if at[-2] == "properties" else []
    return [(*at[:-2], "required", index) for index, name in enumerate(required) if name == at[-1]]


def _list_entry(at: FieldPath) -> FieldPath:
    return at[:-1] if isinstance(at[-1], str) else at


def _empty_lists(messages: Any) -> int:
    return sum(value == [] for message in as_list(messages) for value in as_dict(message).values())


def _dialogue(view: RequestView) -> list[str]:
    return [turn.role for turn in view.turns if turn.role not in ("system", "developer")]


def _message_index(at: FieldPath, key: str) -> int:
    """-1 for what is outside the list, as a system prompt may be."""
    return at[1] if at[0] == key and len(at) > 1 and isinstance(at[1], int) else -1


def _question_index(turns: list[Turn], key: str) -> int:
    return max((_message_index(turn.at, key) for turn in turns if turn.role == "user"), default=0)


def _calls_with_results(turns: list[Turn]) -> Iterator[tuple[Turn, int | None, Turn]]:
    """The calling turn, which of its calls if that shows, and the result. Without ids, order decides."""
    by_id: dict[str | None, tuple[Turn, int]] = {}
    caller, answered = None, 0
    for turn in turns:
        if turn.calls:
            caller, answered = turn, 0
            by_id |= {call.id: (turn, position) for position, call in enumerate(turn.calls) if call.id}
        elif turn.role == "tool" and turn.result_id in by_id:
            yield *by_id[turn.result_id], turn
        elif turn.role == "tool" and caller:
            yield caller, answered if answered < len(caller.calls) and not turn.result_id else None, turn
            answered += 1


def _message_groups(turns: list[Turn], key: str, length: int) -> list[list[int]]:
    """Runs of messages that must be removed together: a turn's items, and a call up to its result."""
    starts = {_message_index(turn.at, key) for turn in turns}
    reach = list(range(length))
    for caller, _, result in _calls_with_results(turns):
        if (first := _message_index(caller.at, key)) >= 0:
            reach[first] = max(reach[first], _message_index(result.at, key))
    groups: list[list[int]] = []
    end = -1
    for index in range(length):
        if not groups or (index in starts and index > end):
            groups.append([])
        groups[-1].append(index)
        end = max(end, reach[index])
    return groups
