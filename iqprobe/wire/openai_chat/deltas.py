"""The chunks that only add text, reasoning or arguments."""

from typing import Any, Literal

from msgspec import Raw, Struct, convert
from msgspec.json import Decoder

from iqprobe.core.paths import FieldPath
from iqprobe.wire.deltas import Target
from iqprobe.wire.openai_chat.reasoning import joined_text_key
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
    paths: tuple[FieldPath, ...] = ()
    path: FieldPath
    text = ""
    for key, value in choice.delta.items():
        if value is None:
            continue
        shape.append(key)
        if not value:
            continue
        if key in TEXT_KEYS:
            path, piece = (*_DELTA, key), value
        elif not isinstance(value, list | dict):
            continue
        elif isinstance(value, dict) or len(value) > 1:
            return None
        elif key == "tool_calls":
            call = convert(value[0], _Call)
            path, piece = _ARGUMENTS, call.function.arguments
            shape.append(call.index)
        elif text_key := joined_text_key(key, value[0]):
            path, piece = (*_DELTA, key, 0, text_key), value[0].pop(text_key, None)
            shape.append(repr(value))
        else:
            return None
        if not (piece and isinstance(piece, str)) or (text and piece != text):
            return None
        paths, text = (*paths, path), piece
    return ((paths, tuple(shape)), text) if text else None
