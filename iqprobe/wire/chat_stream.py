"""Put OpenAI Chat's chunks together as the body that an unstreamed request would have got."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import parse_json
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.framing import Frames

_PROSE = frozenset({"content", "reasoning_content", "reasoning", "refusal", "text"})
_Report = Callable[[str, str, Event], None]


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except ValueError:
        return False
    return True


class _Call:
    def __init__(self, opening: dict[str, Any], event: Event) -> None:
        self.opening: Fragments = [(opening, event)]
        self.fields: dict[str, Any] = {}
        self.names: Fragments = []
        self.arguments: Fragments = []

    @property
    def name(self) -> str:
        return "".join(piece for piece, _ in self.names)

    def add(self, delta: dict[str, Any], event: Event, report: _Report) -> None:
        for key, value in delta.items():
            if key == "id" and value and self.fields.get("id"):
                report("DELTA_ID_REPEATED", f"a later fragment of call {self.fields['id']!r} has an id again", event)
            elif key == "type" and value is None and self.fields.get("type"):
                report("CALL_TYPE_MISSING", 'a later fragment resets the call\'s "type" to null', event)
            elif key not in ("index", "function") and not self.fields.get(key):
                self.fields[key] = value
        function = as_dict(delta.get("function"))
        if name := as_text(function.get("name")):
            if name == self.name:
                report("DELTA_NAME_REPEATED", f"the name {name!r} is sent again in a later fragment", event)
            else:
                self.names.append((name, event))
        if (arguments := function.get("arguments")) not in (None, ""):
            self.arguments.append((arguments, event))

    def finish(self, report: _Report) -> dict[str, Any]:
        pieces = [piece for piece, _ in self.arguments]
        if not all(isinstance(piece, str) for piece in pieces):
            arguments = next(piece for piece in reversed(pieces) if not isinstance(piece, str))
        else:
            arguments = "".join(pieces)
            if len(pieces) > 1 and _restates(pieces, arguments):
                report(
                    "DELTA_ARGS_CUMULATIVE",
                    f"fragments of {self.name!r} restate what came before",
                    self.arguments[-1][1],
                )
                arguments, self.arguments = pieces[-1], self.arguments[-1:]
        return {**self.fields, "function": {"name": self.name, "arguments": arguments}}


def _restates(pieces: list[str], joined: str) -> bool:
    last = pieces[-1]
    repeats = last.startswith(joined[: -len(last)]) or all(b.startswith(a) for a, b in pairwise(pieces[-2:]))
    return repeats and _is_json(last) and not _is_json(joined)


class _Choice:
    def __init__(self, report: _Report) -> None:
        self.report = report
        self.fields: dict[str, Any] = {}
        self.message: dict[str, Any] = {"role": "assistant", "content": None}
        self.prose: dict[str, Fragments] = {}
        self.finish: Fragments = []
        self.calls: list[_Call] = []
        self.by_index: dict[int, _Call] = {}
        self.legacy: _Call | None = None

    def add(self, choice: dict[str, Any], event: Event) -> None:
        self.fields.update(choice)
        if reason := choice.get("finish_reason"):
            self.finish = [(reason, event)]
        delta = choice.get("delta")
        if not isinstance(delta, dict):
            delta = as_dict(choice.get("message")) or {"text": choice.get("text")}
        for key, value in delta.items():
            if value is None:
                continue
            if key in _PROSE:
                self.prose.setdefault(key, []).append((value, event))
            elif key == "tool_calls":
                for fragment in map(as_dict, as_list(value)):
                    self._call_for(fragment, event).add(fragment, event, self.report)
            elif key == "function_call":
                self.legacy = self.legacy or _Call(value, event)
                self.legacy.add({"function": value}, event, self.report)
            elif isinstance(value, list) and isinstance(self.message.setdefault(key, []), list):
                self.message[key] += value
            else:
                self.message[key] = value

    def _call_for(self, fragment: dict[str, Any], event: Event) -> _Call:
        index, call_id = as_count(fragment.get("index")), fragment.get("id")
        name = as_dict(fragment.get("function")).get("name")
        if index is None:
            self.report("DELTA_INDEX_MISSING", "a tool_calls fragment has no integer index", event)
            known = (call for call in self.calls[-8:] if call.fields.get("id") == call_id)
            call = next(known, None) if call_id else self.calls[-1] if self.calls else None
            if call and name and not call_id and call.names:
                call = None
        elif (call := self.by_index.get(index)) is None:
            if index != len(self.by_index):
                self.report("DELTA_INDEX_GAP", f"a call has index {index} where {len(self.by_index)} was due", event)
        elif name and call.names and self._is_another_call(call, call_id, name):
            self.report("DELTA_INDEX_REUSED", f"a second call, {name!r}, arrives under index {index}", event)
            call = None
        if call is None:
            call = _Call(fragment, event)
            self.calls.append(call)
            if index is not None:
                self.by_index[index] = call
        return call

    @staticmethod
    def _is_another_call(call: _Call, call_id: Any, name: Any) -> bool:
        if call_id and call_id != call.fields.get("id"):
            return True
        return name != call.name and _is_json("".join(as_text(piece) for piece, _ in call.arguments))

    def finish_choice(self, at: FieldPath, origins: dict[FieldPath, Fragments]) -> dict[str, Any]:
        choice = {key: value for key, value in self.fields.items() if key not in ("delta", "message")}
        choice["finish_reason"] = self.finish[0][0] if self.finish else None
        origins[*at, "finish_reason"] = self.finish
        if "text" in self.prose and "delta" not in self.fields:
            origins[*at, "text"] = self.prose["text"]
            return {**choice, "text": _join(self.prose["text"])}
        at = (*at, "message")
        for key, fragments in self.prose.items():
            self.message[key] = _join(fragments)
            origins[*at, key] = [fragment for fragment in fragments if fragment[0]]
        if self.calls:
            self.message["tool_calls"] = [call.finish(self.report) for call in self.calls]
        for position, call in enumerate(self.calls):
            origins[*at, "tool_calls", position] = call.opening
            origins[*at, "tool_calls", position, "function", "name"] = call.names
            origins[*at, "tool_calls", position, "function", "arguments"] = call.arguments
        if self.legacy:
            self.message["function_call"] = self.legacy.finish(self.report)["function"]
            origins[*at, "function_call"] = self.legacy.opening
            origins[*at, "function_call", "arguments"] = self.legacy.arguments
        return {**choice, "message": self.message}


def _join(fragments: Fragments) -> Any:
    """Text, or a list of parts if any fragment came as parts."""
    pieces = [piece for piece, _ in fragments]
    if not any(isinstance(piece, list) for piece in pieces):
        return "".join(map(str, pieces))
    return [part for piece in pieces for part in as_list(piece) or [{"type": "text", "text": as_text(piece)}]]


def assemble_chunks(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    reported: set[str] = set()

    def report(code: str, message: str, event: Event) -> None:
        if code not in reported:
            reported.add(code)
            reply.findings.append(Finding(code, message, span=(event.start, event.end)))

    document: dict[str, Any] = {}
    choices: dict[int, _Choice] = {}
    for event in frames.events:
        chunk = as_dict(event.data)
        usage = chunk.get("usage") or document.get("usage")
        document.update(chunk)
        if usage:
            document["usage"] = usage
        for choice in as_list(chunk.get("choices")):
            if isinstance(choice, dict):
                index = as_count(choice.get("index")) or 0
                if index not in choices:
                    choices[index] = _Choice(report)
                choices[index].add(choice, event)
    if choices:
        document["choices"] = [
            choices[index].finish_choice((*root, "choices", position), reply.origins)
            for position, index in enumerate(sorted(choices))
        ]
    if document.get("object") == "chat.completion.chunk":
        document["object"] = "chat.completion"
    finished = bool(choices) and all(choice.finish for choice in choices.values())
    reply.broke_off = reply.broke_off or not (finished or frames.done)
    if finished and not frames.done and not reply.error:
        reply.findings.append(Finding("STREAM_NO_DONE", "the stream finished without `data: [DONE]`"))
    return document
