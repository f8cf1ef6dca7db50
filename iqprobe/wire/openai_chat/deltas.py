"""The chunks that only add text, reasoning or arguments. A chunk with anything else in its delta does not decode."""

from typing import Literal

from msgspec import Raw, Struct
from msgspec.json import Decoder

from iqprobe.wire.deltas import Target

_DELTA = ("choices", 0, "delta")
_CONTENT = (*_DELTA, "content")
_REASONING_CONTENT = (*_DELTA, "reasoning_content")
_REASONING = (*_DELTA, "reasoning")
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


class _Delta(Struct, forbid_unknown_fields=True, gc=False):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: tuple[_Call] | None = None
    role: Literal["assistant"] | None = None
    refusal: None = None
    function_call: None = None


class _Choice(Struct, gc=False):
    delta: _Delta
    index: int = 0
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
    delta = choice.delta
    # Some servers put the usage so far in every chunk. A chunk that alone has it must not be merged with others.
    has_usage = chunk.usage != _NULL
    if delta.tool_calls:
        call = delta.tool_calls[0]
        if delta.content or delta.reasoning_content or delta.reasoning or not call.function.arguments:
            return None
        return (_ARGUMENTS, (choice.index, has_usage, call.index)), call.function.arguments
    if delta.content:
        is_alone = not (delta.reasoning_content or delta.reasoning)
        return ((_CONTENT, (choice.index, has_usage)), delta.content) if is_alone else None
    if delta.reasoning_content:
        return None if delta.reasoning else ((_REASONING_CONTENT, (choice.index, has_usage)), delta.reasoning_content)
    return ((_REASONING, (choice.index, has_usage)), delta.reasoning) if delta.reasoning else None
