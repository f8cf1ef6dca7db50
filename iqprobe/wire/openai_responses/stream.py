"""Put a Responses stream together: from its final event, else from finished items, else from deltas."""

from typing import Any

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_text, dig
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import event_type, join_text, note_ending

FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_OUTPUT = ("name", "content", "summary")  # an item with none of these is only announced
# For each kind of delta: the item that it belongs to, that item's field, and the part and key that hold the text.
_DELTAS = {
    "response.function_call_arguments.delta": ("function_call", "arguments", "", ""),
    "response.output_text.delta": ("message", "content", "output_text", "text"),
    "response.refusal.delta": ("message", "content", "refusal", "refusal"),
    "response.reasoning_text.delta": ("reasoning", "content", "reasoning_text", "text"),
    "response.reasoning_summary_text.delta": ("reasoning", "summary", "summary_text", "text"),
}


class _Item:
    def __init__(self, fields: dict[str, Any], event: Event) -> None:
        self.fields, self.event, self.done = fields, event, False
        self.deltas: dict[str, Fragments] = {}

    def finish(self, at: FieldPath, reply: Reply) -> dict[str, Any]:
        reply.origins[at] = [(self.fields, self.event)]
        item = dict(self.fields)
        if self.done:
            return item
        for kind, fragments in self.deltas.items():
            _, field, part, key = _DELTAS[kind]
            item[field] = [{"type": part, key: join_text(fragments)}] if part else join_text(fragments)
            reply.origins[(*at, field, 0, key) if part else (*at, field)] = fragments
        return item


class _Items:
    def __init__(self) -> None:
        self.items: list[_Item] = []
        self._known: dict[int | str, _Item] = {}

    def add(self, kind: str, data: dict[str, Any], event: Event) -> None:
        fields = as_dict(data.get("item"))
        # Some servers change an item's id as it goes, and others send no index.
        index = as_count(data.get("output_index"))
        key = as_text(data.get("item_id") or fields.get("id") or fields.get("call_id")) if index is None else index
        item = None if kind == "response.output_item.added" else self._known.get(key)
        if item is None or (item.done and fields):
            item = self._known[key] = _Item(fields or {"type": _DELTAS[kind][0]}, event)
            self.items.append(item)
        if kind == "response.output_item.done":
            item.fields, item.event, item.done = fields, event, True
        elif kind in _DELTAS:
            item.deltas.setdefault(kind, []).append((as_text(data.get("delta")), event))


def assemble_events(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    response: dict[str, Any] = {}
    items, final = _Items(), False
    for event in frames.events:
        data = as_dict(event.data)
        kind = event_type(event)
        if kind in _DELTAS or (kind.startswith("response.output_item.") and as_dict(data.get("item"))):
            items.add(kind, data, event)
            if not reply.first_output and (data.get("delta") or any(dig(data, "item", key) for key in _OUTPUT)):
                reply.first_output = event
        elif isinstance(data.get("response"), dict) and not final:
            response, final = data["response"], kind in FINAL_EVENTS
            reply.origins[root] = [(response, event)]
    finished = final or (frames.done and bool(items.items) and all(item.done for item in items.items))
    note_ending(reply, frames, finished=finished, terminated=final, terminator="`response.completed`")
    if final and response.get("output"):
        return dict(response)
    output = [item.finish((*root, "output", position), reply) for position, item in enumerate(items.items)]
    return response | {"output": output}
