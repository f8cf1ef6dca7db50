"""The output items of a Responses stream, as its events build them."""

from typing import Any, NamedTuple

from iqprobe.core.paths import FieldPath, as_count, as_dict, as_text
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.protocol import join_text

ITEM_ADDED, ITEM_DONE = "response.output_item.added", "response.output_item.done"
COMPLETED = "response.completed"
FINAL_EVENTS = (COMPLETED, "response.incomplete", "response.failed", "response.done")


class Delta(NamedTuple):
    """Where a kind of delta puts its text."""

    item_kind: str
    field: str
    part_kind: str = ""  # if the field is a list of parts
    part_key: str = ""


DELTAS = {
    "response.function_call_arguments.delta": Delta("function_call", "arguments"),
    "response.custom_tool_call_input.delta": Delta("custom_tool_call", "input"),
    "response.output_text.delta": Delta("message", "content", "output_text", "text"),
    "response.refusal.delta": Delta("message", "content", "refusal", "refusal"),
    "response.reasoning_text.delta": Delta("reasoning", "content", "reasoning_text", "text"),
    "response.reasoning_summary_text.delta": Delta("reasoning", "summary", "summary_text", "text"),
}


class Item:
    def __init__(self, fields: dict[str, Any], event: Event) -> None:
        self.fields, self.event, self.done = fields, event, False
        self.added: dict[str, Any] | None = None  # its fields when it was announced
        self.deltas: dict[str, Fragments] = {}
        self.parts: list[dict[str, Any]] = []  # those of its content, as they were announced

    @property
    def kind(self) -> str:
        return as_text(self.fields.get("type"))

    def finish(self, at: FieldPath, reply: Reply) -> dict[str, Any]:
        reply.origins[at] = [(self.fields, self.event)]
        item = dict(self.fields)
        if self.done:
            return item
        for kind, fragments in self.deltas.items():
            _, field, part, key = DELTAS[kind]
            item[field] = [{"type": part, key: join_text(fragments)}] if part else join_text(fragments)
            reply.origins[(*at, field, 0, key) if part else (*at, field)] = fragments
        return item


class Items(list[Item]):
    def __init__(self) -> None:
        self._known: dict[int | str, Item] = {}

    def named_by(self, data: dict[str, Any]) -> Item | None:
        """The item that an event is about, if an earlier event was about it too."""
        key = _key(data)
        return self[-1] if key == "" and self else self._known.get(key)

    def add(self, kind: str, data: dict[str, Any], event: Event) -> None:
        fields = as_dict(data.get("item"))
        item = None if kind == ITEM_ADDED else self.named_by(data)
        if item is None or (item.done and fields):
            item = self._known[_key(data)] = Item(fields or {"type": DELTAS[kind].item_kind}, event)
            for id_key in ("id", "call_id"):
                self._known[as_text(fields.get(id_key))] = item
            self.append(item)
        if kind == ITEM_ADDED:
            item.added = fields
        elif kind == ITEM_DONE:
            item.fields, item.event, item.done = fields, event, True
        else:
            item.deltas.setdefault(kind, []).append((as_text(data.get("delta")), event))


def _key(data: dict[str, Any]) -> int | str:
    """Some servers change an item's id as it goes, and others send no index."""
    index, fields = as_count(data.get("output_index")), as_dict(data.get("item"))
    return as_text(data.get("item_id") or fields.get("id") or fields.get("call_id")) if index is None else index
