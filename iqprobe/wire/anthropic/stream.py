"""Put Anthropic's events together as the message that an unstreamed request would have got."""

from typing import Any

from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import event_type, join_text, note_ending, report_once

# The block that a delta belongs to, for when its start never came.
_BLOCK_OF = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "tool_use"}


class _Block:
    def __init__(self, fields: dict[str, Any], event: Event, *, stopped: bool = False) -> None:
        self.fields, self.event, self.stopped = fields, event, stopped
        self.fragments: dict[str, Fragments] = {}
        self.citations: list[Any] = []

    def add(self, delta: dict[str, Any], event: Event) -> None:
        for key, value in delta.items():
            if key == "citation":
                self.citations.append(value)
            elif key != "type" and value and isinstance(value, str):
                self.fragments.setdefault(key, []).append((value, event))

    def finish(self, at: FieldPath, reply: Reply, at_limit: bool) -> dict[str, Any]:
        reply.origins[at] = [(self.fields, self.event)]
        block = dict(self.fields)
        for key, fragments in self.fragments.items():
            if key == "partial_json":
                text = join_text(fragments)
                block["input"] = value if isinstance(value := json_or_none(text), dict) else text
                reply.origins[*at, "input"] = fragments
            else:
                opening = [(block[key], self.event)] if as_text(block.get(key)) and key != "signature" else []
                reply.origins[*at, key] = opening + fragments
                block[key] = join_text(opening + fragments)
        unfinished = at_limit or (reply.broke_off and not self.stopped)
        if unfinished and block.get("type") == "tool_use" and not block.get("input") and not self.fragments:
            block["input"] = ""  # the {} that opens a call is a placeholder
        if self.citations:
            block["citations"] = as_list(block.get("citations")) + self.citations
        return block


class _Blocks:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.blocks: list[_Block] = []
        self.by_index: dict[int | None, _Block] = {}

    def open(self, index: int | None, block: _Block) -> _Block:
        if block.fields.get("type") == "tool_use":
            if index is None:
                report_once(self.reply, "DELTA_INDEX_MISSING", "a call's block has no integer index", block.event)
            elif index in self.by_index:
                report_once(self.reply, "DELTA_INDEX_REUSED", f"a second block has index {index} too", block.event)
            elif index != len(self.by_index):
                message = f"a call's block has index {index} where {len(self.by_index)} was due"
                report_once(self.reply, "DELTA_INDEX_GAP", message, block.event)
        self.blocks.append(block)
        self.by_index[index] = block
        return block

    def add(self, kind: str, data: dict[str, Any], event: Event) -> None:
        index = as_count(data.get("index"))
        block = self.blocks[-1] if index is None and self.blocks else self.by_index.get(index)
        if kind == "content_block_start":
            self.open(index, _Block(as_dict(data.get("content_block")), event))
        elif kind == "content_block_delta":
            delta = as_dict(data.get("delta"))
            block = block or self.open(index, _Block({"type": _BLOCK_OF.get(as_text(delta.get("type")))}, event))
            block.add(delta, event)
        elif block:
            block.stopped = True


def assemble_blocks(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    message: dict[str, Any] = {}
    blocks, stopped = _Blocks(reply), False
    for event in frames.events:
        data = as_dict(event.data)
        kind = event_type(event)
        if kind.startswith("content_block_"):
            blocks.add(kind, data, event)
        elif kind in ("message_start", "message"):
            message = dict(as_dict(data.get("message")) or data)
            for block in as_list(message.get("content")):
                blocks.open(len(blocks.blocks), _Block(as_dict(block), event, stopped=True))
        elif kind == "message_delta":
            message |= {key: value for key, value in as_dict(data.get("delta")).items() if value is not None}
            counted = {key: value for key, value in as_dict(data.get("usage")).items() if value}
            message["usage"] = as_dict(message.get("usage")) | counted
            reply.origins[*root, "stop_reason"] = [(message.get("stop_reason"), event)]
        stopped = stopped or kind == "message_stop"
    if frames.sse and frames.events and not any(event.name for event in frames.events):
        said = "no event has an `event:` line, so Anthropic's SDK skips them all"
        report_once(reply, "SSE_MALFORMED", said, frames.events[0])
    reply.origins[root] = [(event.data, event) for event in frames.events[-1:]]
    reason = message.get("stop_reason")
    note_ending(reply, frames, finished=bool(reason), terminated=stopped, terminator="`message_stop`")
    message["content"] = [
        block.finish((*root, "content", position), reply, reason == "max_tokens" and block is blocks.blocks[-1])
        for position, block in enumerate(blocks.blocks)
    ]
    return message
