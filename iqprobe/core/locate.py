"""From a field path to the bytes of the raw body that hold it."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import skip_space
from iqprobe.core.paths import FieldPath, Span
from iqprobe.core.reply import Event, Fragments, Reply

_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|u....|.)")
_OPENER = re.compile(r"[\[{]")
_read_value = json.JSONDecoder().raw_decode
_Entry = TypeVar("_Entry", bound=tuple[Any, ...])  # a piece of text, and then where it came from


class _JsonText:
    """Positions in one JSON document. Each container is scanned once, however many findings point into it."""

    def __init__(self, body: bytes, start: int, end: int) -> None:
        self._start = start
        self._text = body[start:end].decode("utf-8", "surrogateescape")
        self._children: dict[int, dict[str | int, Span]] = {}

    def span(self, path: FieldPath, within: Span | None = None) -> Span | None:
        """The value at a path, or its nearest parent if it is missing."""
        opener = _OPENER.search(self._text)
        if not opener:
            return None
        start, end = opener.start(), len(self._text)
        for step in path:
            child = self._scan(start).get(step)
            if child is None:
                within = None
                break
            start, end = child
        if within and self._text[start] == '"':
            start, end = (min(self._in_string(start + 1, end, offset), end - 1) for offset in within)
        return self._byte(start), self._byte(end)

    def _byte(self, position: int) -> int:
        return self._start + len(self._text[:position].encode("utf-8", "surrogateescape"))

    def _in_string(self, start: int, end: int, offset: int) -> int:
        position = start + offset
        for escape in _ESCAPE.finditer(self._text, start, end):
            if escape.start() >= position:
                break
            position += len(escape[0]) - 1
        return position

    def _scan(self, start: int) -> dict[str | int, Span]:
        if start in self._children:
            return self._children[start]
        text, children = self._text, self._children.setdefault(start, {})
        position = start
        try:
            while text[start] in "[{" and text[position] in "[{,":
                position = skip_space(text, position + 1)
                key: str | int = len(children)
                if text[start] == "{":
                    key, position = _read_value(text, position)
                    position = skip_space(text, skip_space(text, position) + 1)
                end = _read_value(text, position)[1]
                children[key] = position, end
                position = skip_space(text, end)
        except (ValueError, IndexError, TypeError, RecursionError):
            pass  # an empty container, or an event spread over several `data:` lines
        return children


def locate(findings: list[Finding], reply: Reply, body: bytes) -> None:
    """Give each finding that has a path its span in the body."""
    for finding in findings:
        _move_to_part(finding, reply)
    placed = [(finding, finding.at) for finding in findings if finding.at is not None and finding.span is None]
    if not placed:
        return
    whole = None if reply.stream else _JsonText(body, 0, len(body))

    def span(at: FieldPath, within: Span | None) -> Span | None:
        return whole.span(at, within) if whole else _span_in_stream(reply, body, at, within)

    for finding, at in placed:
        if finding.within and finding.within[0] == finding.within[1]:
            finding.span, point = span(at, None), span(at, finding.within)
            finding.caret = point[0] if point else None
        else:
            finding.span = span(at, finding.within)


def _move_to_part(finding: Finding, reply: Reply) -> None:
    """A position in text that was joined from several parts becomes one in the part that holds it."""
    if finding.at is None or finding.within is None:
        return
    start, end = finding.within
    for at, length in reply.joined.get(finding.at, ()):
        if start < length:
            finding.at, finding.within = at, (start, min(end, length))
            return
        start, end = start - length, end - length


def _span_in_stream(reply: Reply, body: bytes, at: FieldPath, within: Span | None) -> Span | None:
    parents = (at[:depth] for depth in range(len(at), -1, -1))
    nearest = next((parent for parent in parents if reply.origins.get(parent)), None)
    if nearest is None:
        return None
    fragments = reply.origins[nearest]
    if isinstance(fragments[0][0], dict) and len(fragments) == 1:
        return _fragment_span(body, *fragments[0], within, at[len(nearest) :])
    if within and nearest == at and all(isinstance(piece, str) for piece, _ in fragments):
        first = _in_fragments(body, fragments, within[0], ending=False)
        last = first if within[0] == within[1] else _in_fragments(body, fragments, within[1], ending=True)
    else:
        first, last = _fragment_span(body, *fragments[0]), _fragment_span(body, *fragments[-1])
    return first[0], last[1]


def _in_fragments(body: bytes, fragments: Fragments, offset: int, ending: bool) -> Span:
    (piece, event), offset = _piece_at(fragments, offset, ending)
    if not event.merged:
        return _fragment_span(body, piece, event, (offset, offset))
    (_, start, end), offset = _piece_at(event.merged, offset, ending)
    # The events of a run have the same shape, so the text is at the same path in each.
    path = _path_of(piece, event.data) or ()
    return _JsonText(body, start, end).span(path, (offset, offset)) or (start, end)


def _piece_at(entries: Sequence[_Entry], offset: int, ending: bool) -> tuple[_Entry, int]:
    """The entry whose text holds an offset into the joined texts, and the offset within that text."""
    for entry in entries[:-1]:
        length = len(entry[0])
        if offset < length or (ending and offset == length):
            return entry, offset
        offset -= length
    return entries[-1], offset


def _fragment_span(body: bytes, piece: object, event: Event, within: Span | None = None, rest: FieldPath = ()) -> Span:
    """`rest` is a path inside the piece."""
    path = _path_of(piece, event.data)
    span = None if path is None else _JsonText(body, event.start, event.end).span((*path, *rest), within)
    return span or (event.start, event.end)


def _path_of(piece: object, value: object) -> FieldPath | None:
    if value is piece:
        return ()
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children:
        if (path := _path_of(piece, child)) is not None:
            return (step, *path)
    return None
