"""Put Gemini's partial responses together as the one that an unstreamed request would have got."""

import re
from typing import Any

from iqprobe.core import limits
from iqprobe.core.jsontext import too_deep
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import join_text

_PLAIN_TEXT = frozenset({"text", "thought"})
_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\[['"](.*?)['"]\]""")


class _Part:
    def __init__(self, fields: dict[str, Any], event: Event) -> None:
        self.fields, self.event = fields, event
        # A part with a signature must go back as it came, so it is never merged.
        self.is_text = isinstance(fields.get("text"), str) and fields.keys() <= _PLAIN_TEXT
        self.texts: Fragments = [(fields["text"], event)] if self.is_text else []
        self.continues = dig(fields, "functionCall", "willContinue") is True
        self.partial: list[Any] = list(as_list(dig(fields, "functionCall", "partialArgs")))

    def try_merge(self, other: "_Part") -> bool:
        if self.is_text and other.is_text and bool(self.fields.get("thought")) == bool(other.fields.get("thought")):
            self.texts += other.texts
        elif self.continues and "functionCall" in other.fields and not dig(other.fields, "functionCall", "name"):
            self.partial += other.partial
            self.continues = other.continues
        else:
            return False
        return True

    def finish(self, at: FieldPath, reply: Reply) -> dict[str, Any]:
        reply.origins[at] = [(self.fields, self.event)]
        if self.is_text:
            reply.origins[*at, "text"] = self.texts
            return self.fields | {"text": join_text(self.texts)}
        call = as_dict(self.fields.get("functionCall"))
        if not (self.partial or "willContinue" in call):
            return self.fields
        whole = {key: value for key, value in call.items() if key not in ("partialArgs", "willContinue")}
        whole["args"] = as_dict(call.get("args")) | _arguments(self.partial)
        return self.fields | {"functionCall": whole | ({"willContinue": True} if self.continues else {})}


def _arguments(partial: list[Any]) -> dict[str, Any]:
    """Arguments that came as values at JSON paths, a string's in several pieces."""
    values: dict[str, list[Any]] = {}
    for piece in map(as_dict, partial):
        value = next((piece[key] for key in ("stringValue", "numberValue", "boolValue") if key in piece), None)
        if value is not None or "nullValue" in piece:
            values.setdefault(as_text(piece.get("jsonPath")), []).append(value)
    arguments: dict[str, Any] = {}
    for path, pieces in values.items():
        steps = [int(step[2]) if step[2] else step[1] or step[3] for step in _PATH_STEP.finditer(path)]
        if len(steps) > limits.NESTING:
            raise too_deep()
        _put(arguments, steps, "".join(map(as_text, pieces)) if isinstance(pieces[0], str) else pieces[-1])
    return arguments


def _put(parent: Any, steps: list[Any], value: Any) -> Any:
    if not steps:
        return value
    step = steps[0]
    parent = as_list(parent) if isinstance(step, int) else as_dict(parent)
    if isinstance(step, int) and step >= len(parent):
        parent.append(_put(None, steps[1:], value))
    else:
        parent[step] = _put(dig(parent, step), steps[1:], value)
    return parent


class _Candidate:
    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.parts: list[_Part] = []
        self.last: Fragments = []

    def add(self, candidate: dict[str, Any], event: Event) -> None:
        self.fields |= {key: value for key, value in candidate.items() if value is not None}
        self.last = [(candidate, event)]
        for fields in as_list(dig(candidate, "content", "parts")):
            part = _Part(as_dict(fields), event)
            if part.is_text and not (fields["text"] or fields.get("thought")):
                continue  # an empty text only carries the finish reason
            if not (self.parts and self.parts[-1].try_merge(part)):
                self.parts.append(part)

    def finish(self, at: FieldPath, reply: Reply) -> dict[str, Any]:
        reply.origins[at] = self.last
        parts = [part.finish((*at, "content", "parts", index), reply) for index, part in enumerate(self.parts)]
        return self.fields | {"content": {"role": "model"} | as_dict(self.fields.get("content")) | {"parts": parts}}


def assemble_parts(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    document: dict[str, Any] = {}
    candidates: dict[int, _Candidate] = {}
    for event in frames.events:
        document.update(chunk := as_dict(event.data))
        for position, candidate in enumerate(map(as_dict, as_list(chunk.get("candidates")))):
            index = as_count(candidate.get("index")) or position
            candidates.setdefault(index, _Candidate()).add(candidate, event)
    reply.origins[root] = [(event.data, event) for event in frames.events[-1:]]
    if candidates:
        document["candidates"] = [
            candidates[index].finish((*root, "candidates", position), reply)
            for position, index in enumerate(sorted(candidates))
        ]
    finished = bool(candidates) and all(candidate.fields.get("finishReason") for candidate in candidates.values())
    blocked = dig(document, "promptFeedback", "blockReason")
    # There is no terminator, so a tail that is cut off is the only other sign of a break.
    reply.broke_off = reply.broke_off or frames.cut or not (finished or blocked)
    return document
