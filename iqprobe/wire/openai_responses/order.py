"""The rules for the events of Responses: their order, and the item that each of them names."""

from typing import Any

from iqprobe.core.paths import as_count, as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event, Reply
from iqprobe.wire.openai_responses.items import DELTAS, ITEM_ADDED, ITEM_DONE, Item, Items
from iqprobe.wire.protocol import report_once
from iqprobe.wire.stream_faults import SDK_RAISES, StreamFaults

CREATED = "response.created"
_PART_ADDED = "response.content_part.added"
_TEXT_EVENTS = ("response.output_text.delta", "response.output_text.done")
_ITEM_EVENTS = frozenset({*DELTAS, *_TEXT_EVENTS, _PART_ADDED})


class Order:
    """It sees each event before `items` does."""

    def __init__(self, items: Items, reply: Reply) -> None:
        self.items, self.reply, self.faults = items, reply, StreamFaults(reply)
        self.created: dict[str, Any] | None = None

    def check(self, kind: str, data: dict[str, Any], event: Event) -> None:
        if not kind.startswith("response."):
            return
        if not data.get("type"):
            self.faults.malformed("type", f"the data of {kind} lacks `type`, which is all that clients go by", event)
        if kind == CREATED:
            self._check_created(data, event)
        elif self.created is None:
            self.faults.malformed("start", f"the stream begins with {kind}, not with {CREATED}", event)
        elif "response" in data and dig(data, "response", "id") != self.created.get("id"):
            self.faults.refused("response id", f"the response's id changes in {kind}, {SDK_RAISES}", event)
        if kind in (ITEM_ADDED, ITEM_DONE) and as_dict(data.get("item")):
            self._check_index(kind, data, event)
            self._check_item(kind, data, event)
        elif kind in _ITEM_EVENTS:
            self._check_index(kind, data, event)
            self._check_addition(kind, data, event)

    def _check_created(self, data: dict[str, Any], event: Event) -> None:
        if self.created is not None:
            self.faults.malformed("start", f"{CREATED} comes a second time", event)
        elif not isinstance(data.get("response"), dict):
            self.faults.malformed("start", f"{CREATED} lacks `response`, which the protocol requires", event)
        self.created = as_dict(data.get("response"))

    def _check_index(self, kind: str, data: dict[str, Any], event: Event) -> None:
        if as_count(data.get("output_index")) is None:
            self.faults.refused("index", f"{kind} has no output_index, {SDK_RAISES}", event)

    def _check_item(self, kind: str, data: dict[str, Any], event: Event) -> None:
        item, fields = self.items.named_by(data), data["item"]
        if item is None:
            return
        if kind == ITEM_ADDED:
            if (index := as_count(data.get("output_index"))) is None:
                return
            message = f"a second item has output_index {index} too"
            if item.done and item.fields.get("id") != fields.get("id"):  # Ollama does this, and Codex reads it
                self.faults.refused("index reused", f"{message}, {SDK_RAISES}", event)
            else:
                report_once(self.reply, "DELTA_INDEX_REUSED", message, event)
        elif item.done:
            if fields == item.fields:
                message = f"{kind} comes twice for one {item.kind} item, and Codex uses the item twice"
                self.faults.malformed("done twice", message, event)
        elif item.added and item.kind != fields.get("type"):
            message = f"an item is added as {item.kind} and is done as {fields.get('type')}"
            self.faults.malformed("kind", message, event)
        elif item.added and (key := _changed_id(item.added, fields)):
            self.faults.refused("item id", f"the {key} of a {item.kind} item changes in {kind}, {SDK_RAISES}", event)

    def _check_addition(self, kind: str, data: dict[str, Any], event: Event) -> None:
        """For an event that adds to an item."""
        item = self.items.named_by(data)
        item_kind = "message" if kind in _TEXT_EVENTS else DELTAS[kind].item_kind if kind in DELTAS else None
        if item is None or item.added is None:
            self.faults.malformed("unknown item", f"{kind} names an item that no {ITEM_ADDED} has announced", event)
        elif item.done and kind in DELTAS:
            self.faults.malformed("late", f"{kind} names an item that is already done", event)
        elif item_kind and item.kind != item_kind:
            self.faults.malformed("kind", f"{kind} is sent to a {item.kind} item", event)
        elif kind in DELTAS and not isinstance(data.get("delta"), str):
            self.faults.malformed("delta", f"{kind} lacks `delta`, which the protocol requires", event)
        elif kind == _PART_ADDED:
            item.parts.append(as_dict(data.get("part")))
        elif kind in _TEXT_EVENTS:
            self._check_text_part(kind, item, data, event)
        elif item.kind == "function_call" and not isinstance(item.added.get("arguments"), str):
            self.faults.refused("arguments", f"a call is added with no `arguments` field, {SDK_RAISES}", event)

    def _check_text_part(self, kind: str, item: Item, data: dict[str, Any], event: Event) -> None:
        added, position = item.added or {}, as_count(data.get("content_index"))
        parts = as_list(added.get("content")) + item.parts
        if not isinstance(added.get("content"), list):
            self.faults.refused("part", f"a message is added with no `content` list, {SDK_RAISES}", event)
        elif position is None:
            self.faults.refused("part", f"{kind} has no content_index, {SDK_RAISES}", event)
        elif dig(parts, position, "type") != "output_text" or not isinstance(dig(parts, position, "text"), str):
            message = f"{kind} names a text part that no {_PART_ADDED} has announced, {SDK_RAISES}"
            self.faults.refused("part", message, event)
        elif as_text(data.get("item_id")) not in ("", added.get("id")):
            message = f"the item_id of {kind} is not the id of its item, which the Vercel AI SDK refuses"
            self.faults.refused("item id", message, event)


def _changed_id(earlier: dict[str, Any], later: dict[str, Any]) -> str | None:
    """A call's item may get its `id` late, since it is known by its `call_id`."""
    if earlier.get("call_id") != later.get("call_id"):
        return "call_id"
    may_come_late = "call_id" in later and earlier.get("id") is None
    return "id" if earlier.get("id") != later.get("id") and not may_come_late else None
