"""The events that only add text, thinking or arguments to a block."""

from typing import Literal

from msgspec import Struct
from msgspec.json import Decoder

from iqprobe.wire.deltas import Target


class _Text(Struct, tag="text_delta", forbid_unknown_fields=True, gc=False):
    text: str


class _Thinking(Struct, tag="thinking_delta", forbid_unknown_fields=True, gc=False):
    thinking: str


class _Arguments(Struct, tag="input_json_delta", forbid_unknown_fields=True, gc=False):
    partial_json: str


class _Event(Struct, gc=False):
    type: Literal["content_block_delta"]
    index: int
    delta: _Text | _Thinking | _Arguments
    error: None = None


_decode = Decoder(_Event).decode


def read_delta(data: bytes) -> tuple[Target, str] | None:
    event = _decode(data)
    (key,) = event.delta.__struct_fields__
    text = getattr(event.delta, key)
    return (((("delta", key),), event.index), text) if text else None
