"""The events that only add text to an output item."""

from msgspec import Struct
from msgspec.json import Decoder

from iqprobe.wire.deltas import Target


class _Event(Struct, gc=False):
    type: str
    output_index: int
    delta: str
    item_id: str | None = None
    content_index: int | None = None
    error: None = None


_decode = Decoder(_Event).decode


def read_delta(data: bytes) -> tuple[Target, str] | None:
    event = _decode(data)
    if not (event.delta and event.type.endswith(".delta")):
        return None
    return ((("delta",),), (event.type, event.output_index, event.item_id, event.content_index)), event.delta
