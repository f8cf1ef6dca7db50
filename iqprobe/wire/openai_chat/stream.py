"""Put OpenAI Chat's chunks together as the body that an unstreamed request would have got."""

from typing import Any

from iqprobe.core.jsontext import dump_json, json_or_none
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.chat_style import ALL_REASONING_KEYS
from iqprobe.wire.events import Frames
from iqprobe.wire.openai_chat.chunks import CHUNK, check_chunks
from iqprobe.wire.openai_chat.reasoning import merge_fragments
from iqprobe.wire.protocol import join_text, note_ending, report_once

TEXT_KEYS = frozenset({"content", "reasoning_content", "reasoning", "reasoning_text", "thinking", "refusal", "text"})
# Only so many fragments are joined to see whether a call is whole, which keeps a long stream's cost linear.
_RECENT_FRAGMENTS = 64


class _Call:
    def __init__(self, opening: Any, event: Event, reply: Reply) -> None:
        self.reply = reply
        self.opening: Fragments = [(opening, event)]
        self.fields: dict[str, Any] = {}
        self.name = ""
        self.names: Fragments = []
        self.arguments: Fragments = []
        self.inputs: list[str] = []  # a custom tool's free text

    def add(self, delta: dict[str, Any], event: Event) -> None:
        for key, value in delta.items():
            if key == "function":
                self._add_function(as_dict(value), event)
            elif key == "id" and value and self.fields.get("id"):
                message = f"a later fragment of call {self.fields['id']!r} has an id again"
                report_once(self.reply, "DELTA_ID_REPEATED", message, event)
            elif key == "type" and value is None and delta is not self.opening[0][0]:
                message = 'a later fragment sets the call\'s "type" to null, on which the OpenAI SDK raises'
                report_once(self.reply, "CALL_TYPE_MISSING", message, event, "error")
            elif key != "index" and not self.fields.get(key):
                self.fields[key] = value
        if "custom" in delta:
            self.inputs.append(as_text(as_dict(delta["custom"]).get("input")))

    def _add_function(self, function: dict[str, Any], event: Event) -> None:
        if name := as_text(function.get("name")):
            if name == self.name:
                report_once(self.reply, "DELTA_NAME_REPEATED", f"the name {name!r} is sent again in a fragment", event)
            else:
                self.name += name
                self.names.append((name, event))
        if (arguments := function.get("arguments")) not in (None, ""):
            self.arguments.append((arguments, event))

    def check_opening(self) -> None:
        """Some clients take a call's id and name from its first fragment alone."""
        first, event = self.opening[0]
        if self.fields.get("id") and first.get("id") is None:
            message = f"the first fragment of the call to {self.name} has no id, which the Vercel AI SDK refuses"
            report_once(self.reply, "STREAM_BREAKS_CLIENT", message, event)
        if len(self.names) > 1:
            message = f"the name {self.name!r} comes in pieces, and the Vercel AI SDK keeps only the first"
            report_once(self.reply, "DELTA_NAME_LATE", message, self.names[1][1])
        elif self.name and not dig(first, "function", "name"):
            message = f"the first fragment of the call to {self.name} has no name, which the Vercel AI SDK needs there"
            report_once(self.reply, "DELTA_NAME_LATE", message, event)

    def is_closed(self) -> bool:
        last = self.arguments[-1][0] if self.arguments else ""
        return not isinstance(last, str) or last.rstrip().endswith("}")

    def finish(self) -> dict[str, Any]:
        if isinstance(self.fields.get("custom"), dict) and not self.name:
            return {**self.fields, "custom": self.fields["custom"] | {"input": "".join(self.inputs)}}
        if decoded := [piece for piece, _ in self.arguments if not isinstance(piece, str)]:
            arguments = decoded[-1]
        else:
            arguments = join_text(self.arguments)
            if len(self.arguments) > 1 and _is_cumulative(self.arguments[-2][0], self.arguments[-1][0], arguments):
                message = f"fragments of {self.name!r} restate what came before"
                report_once(self.reply, "DELTA_ARGS_CUMULATIVE", message, self.arguments[-1][1])
                arguments, self.arguments = self.arguments[-1][0], self.arguments[-1:]
        return {**self.fields, "function": {"name": self.name, "arguments": arguments}}


def _is_cumulative(previous: str, last: str, whole: str) -> bool:
    """Whether the last fragment repeats what came before it, and is valid where the joined ones are not."""
    if not last.startswith((whole[: -len(last)], previous)):
        return False
    return isinstance(json_or_none(last), dict) and json_or_none(whole) is None


class _Choice:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.fields: dict[str, Any] = {}
        self.message: dict[str, Any] = {"role": "assistant", "content": None}
        self.texts: dict[str, Fragments] = {}
        self.lists: dict[str, list[Any]] = {}
        self.finish: Fragments = []
        self.native_reason: Any = None  # the upstream's own, which a router passes on
        self.calls: list[_Call] = []
        self.by_index: dict[int, _Call] = {}
        self.by_id: dict[str, _Call] = {}
        self.legacy: _Call | None = None

    def add(self, choice: dict[str, Any], event: Event) -> None:
        self.fields.update(choice)
        # A plain stop that is sent after the real reason does not undo it.
        if (reason := choice.get("finish_reason")) and not (self.finish and reason == "stop"):
            self.finish = [(reason, event)]
            self.native_reason = choice.get("native_finish_reason") or self.native_reason
        delta = choice.get("delta")
        if not isinstance(delta, dict):
            seen_deltas = "delta" in self.fields and (self.texts or self.calls)
            delta = {} if seen_deltas else as_dict(choice.get("message")) or {"text": choice.get("text")}
        for key, value in delta.items():
            if value is None:
                if key in ALL_REASONING_KEYS:
                    self.message.setdefault(key, None)
            elif key in TEXT_KEYS:
                self.texts.setdefault(key, []).append((value, event))
            elif key == "tool_calls":
                for fragment in map(as_dict, as_list(value)):
                    self._call_for(fragment, event).add(fragment, event)
            elif key == "function_call":
                self.legacy = self.legacy or _Call(value, event, self.reply)
                self.legacy.add({"function": value}, event)
            elif isinstance(value, list):
                self.lists.setdefault(key, []).extend(value)
            else:
                self.message[key] = value

    def _call_for(self, fragment: dict[str, Any], event: Event) -> _Call:
        index, call_id = as_count(fragment.get("index")), as_text(fragment.get("id"))
        name = as_text(as_dict(fragment.get("function")).get("name"))
        if index is None:
            report_once(self.reply, "DELTA_INDEX_MISSING", "a tool_calls fragment has no integer index", event)
            call = self._call_without_index(fragment, call_id, name)
        elif (call := self.by_index.get(index)) is None:
            if index != len(self.by_index):
                message = f"a call has index {index} where {len(self.by_index)} was due"
                report_once(self.reply, "DELTA_INDEX_GAP", message, event)
        elif name and call.name and _is_another_call(call, fragment, call_id, name):
            report_once(self.reply, "DELTA_INDEX_REUSED", f"a second call, {name!r}, has index {index} too", event)
            call = None
        if call is None:
            call = _Call(fragment, event, self.reply)
            self.calls.append(call)
            self.by_id[call_id] = call
            if index is not None:
                self.by_index[index] = call
        return call

    def _call_without_index(self, fragment: dict[str, Any], call_id: str, name: str) -> _Call | None:
        """The call that a fragment continues, going by its id or else by its order. None if it opens a new one."""
        call = self.by_id.get(call_id) if call_id else next(reversed(self.calls), None)
        if not (call and name and call.name):
            return call
        is_new = _starts_new_call(call, fragment, name) if call_id else name != call.name or call.is_closed()
        return None if is_new else call

    def finish_choice(self, at: FieldPath) -> dict[str, Any]:
        origins = self.reply.origins
        choice = {key: value for key, value in self.fields.items() if key not in ("delta", "message")}
        choice["finish_reason"] = self.finish[0][0] if self.finish else None
        if self.native_reason:
            choice["native_finish_reason"] = self.native_reason
        origins[*at, "finish_reason"] = self.finish
        if "text" in self.texts and "delta" not in self.fields:
            origins[*at, "text"] = self.texts["text"]
            return {**choice, "text": _join(self.texts["text"])}
        at = (*at, "message")
        for key, fragments in self.texts.items():
            self.message[key] = _join(fragments)
            origins[*at, key] = [fragment for fragment in fragments if fragment[0]]
        for key, entries in self.lists.items():
            self.message[key] = merge_fragments(key, entries)
        if self.calls:
            self.message["tool_calls"] = [call.finish() for call in self.calls]
        for position, call in enumerate(self.calls):
            call.check_opening()
            origins[*at, "tool_calls", position] = call.opening
            origins[*at, "tool_calls", position, "function", "name"] = call.names
            origins[*at, "tool_calls", position, "function", "arguments"] = call.arguments
        if self.legacy:
            self.message["function_call"] = self.legacy.finish()["function"]
            origins[*at, "function_call"] = self.legacy.opening
            origins[*at, "function_call", "name"] = self.legacy.names
            origins[*at, "function_call", "arguments"] = self.legacy.arguments
        return {**choice, "message": self.message}


def _is_another_call(call: _Call, fragment: dict[str, Any], call_id: str, name: str) -> bool:
    known_id = call.fields.get("id")
    return bool(call_id and known_id and call_id != known_id) or _starts_new_call(call, fragment, name)


def _starts_new_call(call: _Call, fragment: dict[str, Any], name: str) -> bool:
    """With no id to tell them apart: the open call is whole, and this fragment opens other arguments."""
    arguments = as_dict(fragment.get("function")).get("arguments")
    if not (call.is_closed() and as_text(arguments).startswith("{")):
        return False
    last = call.arguments[-1][0]
    if name == call.name and (len(call.arguments) > 1 or last in ("{}", arguments)):
        return False  # the same call, restated
    return isinstance(json_or_none("".join(as_text(piece) for piece, _ in call.arguments[-_RECENT_FRAGMENTS:])), dict)


def _join(fragments: Fragments) -> Any:
    """Text, or a list of parts if any fragment came as parts."""
    pieces = [piece for piece, _ in fragments]
    if not any(isinstance(piece, list) for piece in pieces):
        return "".join([piece if isinstance(piece, str) else dump_json(piece) for piece in pieces])
    return [part for piece in pieces if piece for part in as_list(piece) or [{"type": "text", "text": as_text(piece)}]]


def assemble_chunks(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    document: dict[str, Any] = {}
    choices: dict[int, _Choice] = {}
    usage = None
    for event in frames.events:
        chunk = as_dict(event.data)
        usage = chunk.get("usage") or usage
        document.update(chunk)
        for choice in as_list(chunk.get("choices")):
            if isinstance(choice, dict):
                index = as_count(choice.get("index")) or 0
                if index not in choices:
                    choices[index] = _Choice(reply)
                choices[index].add(choice, event)
    check_chunks(frames.events, reply)
    reply.origins[root] = [(event.data, event) for event in frames.events[-1:]]
    if usage:
        document["usage"] = usage
    if choices:
        document["choices"] = [
            choices[index].finish_choice((*root, "choices", position)) for position, index in enumerate(sorted(choices))
        ]
    if document.get("object") == CHUNK:
        document["object"] = "chat.completion"
    finished = bool(choices) and all(choice.finish for choice in choices.values())
    note_ending(reply, frames, finished=finished, terminated=frames.done, terminator="`data: [DONE]`")
    return document
