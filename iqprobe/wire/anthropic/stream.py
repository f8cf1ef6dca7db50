"""Put Anthropic's events together as the message that an unstreamed request would have got."""

from typing import Any

from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text
from iqprobe.core.reply import Event, Fragments, Reply
from iqprobe.wire.anthropic.order import DELTAS, check_order
from iqprobe.wire.events import Frames
from iqprobe.wire.protocol import event_type, join_text, note_ending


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
    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self.by_index: dict[int | None, _Block] = {}

    def open(self, index: int | None, block: _Block) -> _Block:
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
            if block is None:  # its start never came
                block_kind, _ = DELTAS.get(as_text(delta.get("type")), (None, None))
                block = self.open(index, _Block({"type": block_kind}, event))
            block.add(delta, event)
        elif block:
            block.stopped = True


def assemble_blocks(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    message: dict[str, Any] = {}
    blocks, stopped = _Blocks(), False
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
    reply.origins[root] = [(event.data, event) for event in frames.events[-1:]]
    reason = message.get("stop_reason")
    note_ending(reply, frames, finished=bool(reason), terminated=stopped, terminator="`message_stop`")
    check_order(frames, reply)
    message["content"] = [
        block.finish((*root, "content", position), reply, reason == "max_tokens" and block is blocks.blocks[-1])
        for position, block in enumerate(blocks.blocks)
    ]
    return message
