"""The chunks that only add text, reasoning or arguments."""

from typing import Any, Literal

from msgspec import Raw, Struct, convert
from msgspec.json import Decoder

from iqprobe.core.paths import FieldPath
from iqprobe.wire.deltas import Target
from iqprobe.wire.openai_chat.stream import TEXT_KEYS

_DELTA = ("choices", 0, "delta")
_ARGUMENTS = (*_DELTA, "tool_calls", 0, "function", "arguments")
_NULL = Raw(b"null")


class _Function(Struct, forbid_unknown_fields=True, gc=False):
    arguments: str
    name: Literal[""] | None = None


class _Call(Struct, forbid_unknown_fields=True, gc=False):
    index: int
    function: _Function
    id: Literal[""] | None = None
    type: Literal["function"] = "function"


class _Choice(Struct, gc=False):
    delta: dict[str, Any]
    index: int | None = None
    finish_reason: Literal[""] | None = None
    error: None = None


class _Chunk(Struct, gc=False):
    choices: tuple[_Choice]
    object: Literal["chat.completion.chunk", "chat.completion", ""] = ""
    usage: Raw = _NULL
    error: None = None
    type: None = None


_decode = Decoder(_Chunk).decode


def read_delta(data: bytes) -> tuple[Target, str] | None:
    chunk = _decode(data)
    choice = chunk.choices[0]
    # Chunks are merged only if they set the same fields, so a field that one chunk alone has is never lost.
    shape: list[Any] = [choice.index, chunk.object, chunk.usage == _NULL]
    path: FieldPath = ()
    text = ""
    for key, value in choice.delta.items():
        if value is None:
            continue
        shape.append(key)
        if not value:
            continue
        if key in TEXT_KEYS:
            if text or not isinstance(value, str):
                return None
            path, text = (*_DELTA, key), value
        elif key == "tool_calls":
            if text or not isinstance(value, list) or len(value) > 1:
                return None
            call = convert(value[0], _Call)
            if not call.function.arguments:
                return None
            path, text = _ARGUMENTS, call.function.arguments
            shape.append(call.index)
        elif isinstance(value, list | dict):
            return None
    return ((path, tuple(shape)), text) if text else None
