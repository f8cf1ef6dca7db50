"""The rules for Anthropic's events: their order, the fields that they need, and which deltas a block takes."""

from dataclasses import dataclass
from typing import Any

from iqprobe.core.paths import as_count, as_dict, as_text, dig
from iqprobe.core.reply import Event, Reply
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import event_type, report_once
from iqprobe.wire.stream_faults import StreamFaults, has_all_its_events

# For each kind of delta: the kind of block that takes it, and the field that holds its text.
DELTAS = {
    "text_delta": ("text", "text"),
    "citations_delta": ("text", ""),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("thinking", "signature"),
    "input_json_delta": ("tool_use", "partial_json"),
}
# Anthropic adds kinds of block, so one that is not listed here may take any delta.
_KNOWN_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use")
_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
_EVENTS = ("message_start", *_BLOCK_EVENTS, "message_delta", "message_stop")


@dataclass(slots=True)
class _Block:
    fields: dict[str, Any]
    start: Event
    is_stopped: bool = False
    is_signed: bool = False

    @property
    def kind(self) -> str:
        return as_text(self.fields.get("type"))


class _Order:
    def __init__(self, reply: Reply) -> None:
        self.reply, self.faults = reply, StreamFaults(reply)
        self.blocks: dict[int, _Block] = {}
        self.has_started = self.has_stop_reason = False

    def add(self, kind: str, data: dict[str, Any], event: Event) -> None:
        if not data.get("type"):
            self._lacks(kind, "type", event)
        if kind == "message_start":
            self._start_message(as_dict(data.get("message")), event)
        elif not self.has_started:
            self.faults.malformed("start", f"the stream begins with {kind}, not with message_start", event)
        if kind == "message_delta":
            self._end_message(data, event)
        elif kind in _BLOCK_EVENTS:
            if self.has_stop_reason:
                self.faults.malformed("late", f"{kind} comes after the message_delta that ends the message", event)
            self._add_to_block(kind, data, event)

    def _start_message(self, message: dict[str, Any], event: Event) -> None:
        if self.has_started:
            self.faults.malformed("start", "message_start comes a second time", event)
            return
        self.has_started = True
        if not isinstance(message.get("usage"), dict):
            self._lacks("message_start", "message.usage", event)
        if isinstance(content := message.get("content"), list):
            self.blocks |= {index: _Block(as_dict(block), event, True) for index, block in enumerate(content)}
        else:
            self._lacks("message_start", "message.content", event)

    def _end_message(self, data: dict[str, Any], event: Event) -> None:
        for field in ("delta", "usage"):
            if not isinstance(data.get(field), dict):
                self._lacks("message_delta", field, event)
        if dig(data, "delta", "stop_reason"):
            self.has_stop_reason = True
        elif self.has_stop_reason:
            message = "a later message_delta has no stop_reason, so Anthropic's SDK forgets the one before it"
            self.faults.refused("stop reason", message, event)

    def _add_to_block(self, kind: str, data: dict[str, Any], event: Event) -> None:
        index = as_count(data.get("index"))
        if index is None:
            report_once(self.reply, "DELTA_INDEX_MISSING", f"{kind} has no integer index", event)
        elif kind == "content_block_start":
            self._start_block(index, _Block(as_dict(data.get("content_block")), event))
        elif (block := self.blocks.get(index)) is None:
            self._incomplete_block(
                index, "unknown block", f"{kind} names block {index}, which was never started", event
            )
        elif block.is_stopped:
            self.faults.malformed("stopped block", f"{kind} names block {index}, which has already stopped", event)
        elif kind == "content_block_stop":
            block.is_stopped = True
        else:
            self._add_delta(index, block, as_dict(data.get("delta")), event)

    def _start_block(self, index: int, block: _Block) -> None:
        if index in self.blocks:
            report_once(self.reply, "DELTA_INDEX_REUSED", f"a second block has index {index} too", block.start)
        elif index != len(self.blocks):
            message = f"a block has index {index} where {len(self.blocks)} was due"
            report_once(self.reply, "DELTA_INDEX_GAP", message, block.start)
        if not block.kind:
            self._lacks("content_block_start", "content_block.type", block.start)
        elif block.kind in ("text", "thinking") and not isinstance(block.fields.get(block.kind), str):
            message = f"a {block.kind} block starts with no `{block.kind}` field, on which Anthropic's SDK raises"
            self.faults.refused("empty start", message, block.start)
        self.blocks[index] = block

    def _add_delta(self, index: int, block: _Block, delta: dict[str, Any], event: Event) -> None:
        kind = as_text(delta.get("type"))
        if not kind:
            self._lacks("content_block_delta", "delta.type", event)
        if kind not in DELTAS:
            return
        block_kind, field = DELTAS[kind]
        if block.kind in _KNOWN_BLOCKS and block.kind != block_kind:
            self.faults.malformed("kind", f"{kind} is sent to block {index}, which is a {block.kind} block", event)
        elif field and not isinstance(delta.get(field), str):
            self._lacks(kind, field, event)
        elif kind == "signature_delta":
            if block.is_signed:
                message = "a signature comes in several deltas, and Anthropic's SDK keeps only the last"
                self.faults.refused("signature", message, event)
            block.is_signed = bool(delta[field])

    def _incomplete_block(self, index: int, rule: str, message: str, event: Event) -> None:
        self.faults.malformed(rule, message, event, ("content", index))

    def _lacks(self, kind: str, field: str, event: Event) -> None:
        self.faults.malformed(field, f"{kind} lacks `{field}`, which the protocol requires", event)

    def finish(self) -> None:
        for index, block in self.blocks.items():
            if not block.is_stopped:
                message = f"block {index} has no content_block_stop, so Claude Code never uses it"
                self._incomplete_block(index, "open block", message, block.start)


def check_order(frames: Frames, reply: Reply) -> None:
    """Call it once `reply.broke_off` is known."""
    if not has_all_its_events(frames, "message_start"):
        return
    order = _Order(reply)
    for event in frames.events:
        if (kind := event_type(event)) not in _EVENTS:
            continue
        if frames.sse and not event.name:
            order.faults.malformed("name", f"{kind} has no `event:` line, so Anthropic's SDK skips it", event)
        elif frames.sse and event.name != kind:
            order.faults.malformed("name", f"{kind} is sent under `event: {event.name}`", event)
        order.add(kind, as_dict(event.data), event)
    if not reply.broke_off:
        order.finish()
