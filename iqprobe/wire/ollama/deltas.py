"""The lines that only add text or thinking."""

from msgspec import Struct
from msgspec.json import Decoder

from iqprobe.wire.deltas import Target


class _Message(Struct, forbid_unknown_fields=True, gc=False):
    role: str = ""
    content: str = ""
    thinking: str = ""


class _Line(Struct, gc=False):
    message: _Message
    done: bool
    error: None = None


_decode = Decoder(_Line).decode


def read_delta(data: bytes) -> tuple[Target, str] | None:
    line = _decode(data)
    content, thinking = line.message.content, line.message.thinking
    if line.done or bool(content) == bool(thinking):
        return None
    return ((("message", "content" if content else "thinking"),), None), content or thinking
