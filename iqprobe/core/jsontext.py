"""Strict JSON in and out, within the stated limits."""

import json
import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit

_DEEP_LENGTH = 2 * limits.NESTING  # nothing shorter can be nested too deep
_SPACE = re.compile(r"[ \t\n\r]*")
_ONE_KIND_OF_BRACKET = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


class _NotFinite(Exception):
    pass


def _finite(text: str) -> float:
    """Python reads NaN and 1e999, which no other client does and which could not be written back."""
    number = float(text)
    if not math.isfinite(number):
        raise _NotFinite(text)
    return number


_decode_prefix = json.JSONDecoder(parse_constant=_finite, parse_float=_finite).raw_decode


def too_deep() -> OverLimit:
    return OverLimit(f"values are nested more than {limits.NESTING} levels deep")


def _check_nesting(valid_json: bytes) -> None:
    """Works on the bytes, since that is many times faster than walking the parsed value."""
    if b"\\" in valid_json:
        valid_json = valid_json.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = valid_json.translate(_ONE_KIND_OF_BRACKET, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])  # those outside strings
    for _ in range(limits.NESTING):
        brackets = brackets.replace(b"[]", b"")  # removes the innermost level
        if not brackets:
            return
    raise too_deep()


def parse_prefix(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON value that begins at `start`, and where it ends. Raises JSONDecodeError or OverLimit."""
    try:
        value, end = _decode_prefix(text, start)
    except RecursionError:
        raise too_deep() from None
    except _NotFinite as error:
        raise json.JSONDecodeError(f"{error} is not a JSON number", text, text.find(str(error), start)) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise OverLimit("a number has more digits than Python reads") from None
    if end - start > _DEEP_LENGTH and text.count("{", start, end) + text.count("[", start, end) > limits.NESTING:
        _check_nesting(text[start:end].encode("utf-8", "surrogatepass"))
    return value, end


def skip_space(text: str, position: int) -> int:
    return _SPACE.match(text, position).end()  # type: ignore[union-attr]


def parse_json(text: str) -> Any:
    value, end = parse_prefix(text, skip_space(text, 0) if text[:1] != "{" else 0)
    if end != len(text) and (extra := skip_space(text, end)) != len(text):
        raise json.JSONDecodeError("Extra data", text, extra)
    return value


@cache
def event_parser() -> Callable[[bytes], Any]:
    """parse_json for the bytes of a stream's events. msgspec reads them three times as fast, but is slow to import."""
    from msgspec import DecodeError
    from msgspec.json import decode

    def parse(data: bytes) -> Any:
        try:
            value = decode(data)
        except (DecodeError, RecursionError):
            return parse_json(data.decode())  # which reads half a surrogate pair, and knows a limit from a fault
        if len(data) > _DEEP_LENGTH and data.count(b"{") + data.count(b"[") > limits.NESTING:
            _check_nesting(data)
        return value

    return parse


def json_or_none(text: str) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError:
        return None


def dump_json(value: Any, *, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def encode_json(value: Any, *, indent: int | None = None) -> bytes:
    # A lone surrogate comes out as its own JSON escape.
    return dump_json(value, indent=indent).encode("utf-8", "backslashreplace")


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def clip(text: str, width: int = 200) -> str:
    """Text short enough for a message. The end is kept too, since that is where a cut shows."""
    if len(text) <= width:
        return text
    return f"{text[: width * 2 // 3]}…{text[-(width // 3) :]}"
