"""Leave the long lists of two large bodies unparsed, such as their log probabilities.

Parsing them whole is most of a comparison's cost, and items whose bytes are equal need not be parsed at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from iqprobe.core.jsontext import event_parser
from iqprobe.core.paths import FieldPath

_LONG = 16 * 1024  # bytes
_DEEPEST = 6
# No check reads what is under these keys. They are looked for only on the way that the protocols take to them,
# because a call's arguments may have keys of the same names.
_UNJUDGED = frozenset({"logprobs", "prompt_logprobs", "token_ids", "prompt_token_ids", "logprobsResult"})
_ON_THE_WAY = frozenset({"choices", "candidates", "output", "content"}) | _UNJUDGED
_OBJECT, _ARRAY = Decoder(dict[str, Raw]), Decoder(list[Raw])


@dataclass(frozen=True, slots=True)
class ListPair:
    """The list that each body has at one path."""

    at: FieldPath
    a: list[Raw]
    b: list[Raw]
    may_hold_booleans: bool

    def differing_items(self) -> Iterator[tuple[int, Any, Any]]:
        parse = event_parser()
        for index, (before, after) in enumerate(zip(self.a, self.b, strict=False)):
            if before != after:
                yield index, parse(bytes(before)), parse(bytes(after))


def take_long_lists(a: bytes, b: bytes) -> tuple[bytes, bytes, list[ListPair]]:
    """Both bodies with the long lists that they share emptied, and those lists."""
    try:
        left, right = _long_lists(a), _long_lists(b)
    except (ValueError, RecursionError):  # not plain JSON: the strict reader says what it is
        return a, b, []
    pairs = []
    for at in filter(right.__contains__, left):
        before, after = left[at], right[at]
        booleans = any(word in text for word in (b"true", b"false") for text in (before, after))
        pairs.append(ListPair(at, _ARRAY.decode(before), _ARRAY.decode(after), booleans))
        a, b = _emptied(a, before), _emptied(b, after)
    return a, b, pairs


def _long_lists(body: bytes) -> dict[FieldPath, bytes]:
    body.decode()  # msgspec does not check the text that it passes over
    return dict(_find(Raw(body.strip()), ()))


def _find(value: Raw, at: FieldPath) -> Iterator[tuple[FieldPath, bytes]]:
    if len(value) < _LONG or len(at) > _DEEPEST:
        return
    opener, unjudged = bytes(memoryview(value)[:1]), not _UNJUDGED.isdisjoint(at)
    if opener == b"{":
        for key, child in _OBJECT.decode(value).items():
            if unjudged or key in _ON_THE_WAY:
                yield from _find(child, (*at, key))
    elif opener == b"[" and unjudged:
        yield at, bytes(value)
    elif opener == b"[":
        for index, child in enumerate(_ARRAY.decode(value)):
            yield from _find(child, (*at, index))


def _emptied(body: bytes, text: bytes) -> bytes:
    """Spaces take the list's place, so that a finding's byte offset holds."""
    return body.replace(text, b"[]".ljust(len(text)), 1)
