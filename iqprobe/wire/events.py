"""Split a stream of server-sent events (SSE), or of lines of JSON, into parsed events."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from json import JSONDecodeError
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, event_parser, parse_prefix
from iqprobe.core.reply import Event
from iqprobe.wire.deltas import DeltaReader, Target, merged_event

# Below this size, setting up a protocol's typed decoder costs more than it saves.
LONG_STREAM_BYTES = 16 * 1024

_BETWEEN_VALUES = re.compile(r"\s*(?:data: ?)?")
_DONE = "[DONE]"

# Gives the delta reader of the protocol that an event's data belongs to.
FindReader = Callable[[Any], DeltaReader | None]
# An event's data, its start and end in the body, its name, and whether the body ends inside it.
_RawEvent = tuple[bytes, int, int, str, bool]


@dataclass(slots=True)
class Frames:
    stream: bool = False
    sse: bool = False
    parsed: bool = False  # `document` holds the body
    document: Any = None
    events: list[Event] = field(default_factory=list)
    done_after: int | None = None  # how many events came before the first `[DONE]`
    cut: bool = False  # the body ends inside an event
    lost: list[int] = field(default_factory=list)  # where unreadable events began
    findings: list[Finding] = field(default_factory=list)

    @property
    def done(self) -> bool:
        return self.done_after is not None


def read_ndjson(body: bytes, start: int, find_reader: FindReader) -> Frames:
    frames = Frames(stream=True)
    _parse_all(frames, _split_lines(body, start), body, find_reader)
    return frames


def read_sse(body: bytes, start: int, find_reader: FindReader) -> Frames:
    frames = Frames(stream=True, sse=True)
    _parse_all(frames, _split_sse(frames, body, start), body, find_reader)
    return frames


def _split_lines(body: bytes, position: int) -> Iterator[_RawEvent]:
    for line in body[position:].splitlines(keepends=True):
        if not line.isspace():
            yield line, position, position + len(line.rstrip()), "", line[-1] not in b"\r\n"
        position += len(line)


def _split_sse(frames: Frames, body: bytes, position: int) -> Iterator[_RawEvent]:
    data: list[bytes] = []
    name, start, end = "", 0, 0
    # Unlike str, bytes split only at CR, LF and CRLF, as the format demands.
    for line in body[position:].splitlines(keepends=True):
        if line.isspace():
            if data:
                yield b"\n".join(data), start, end, name, False
                data = []
            name = ""
        elif line[:5] == b"data:":
            skipped = 6 if line[5:6] == b" " else 5
            value = line[skipped:].rstrip(b"\r\n")
            if not data:
                start = position + skipped
            end = position + skipped + len(value)
            data.append(value)
        elif line.startswith(b"event:"):
            name = line[6:].strip().decode("utf-8", "replace")
        elif line.startswith(b"{") and not data:
            # Gateways put a JSON body, often an error, after keep-alive comments. Clients would not see it.
            line_end = position + len(line.rstrip())
            _malformed(frames, "a line of JSON lacks its `data:` prefix", position, line_end)
            yield line, position, line_end, "", False
        position += len(line)
    if data:
        yield b"\n".join(data), start, end, name, True


def _parse_all(frames: Frames, raw_events: Iterator[_RawEvent], body: bytes, find_reader: FindReader) -> None:
    # A delta reader skips fields without checking their encoding, so it is used only on a body that is all UTF-8.
    may_merge = len(body) >= LONG_STREAM_BYTES and _is_utf8(body)
    read_delta: DeltaReader | None = None
    run: list[_RawEvent] = []
    texts: list[str] = []
    target: Target | None = None
    for count, raw in enumerate(raw_events):
        if count >= limits.EVENTS:
            raise OverLimit(f"the stream has more than {limits.EVENTS:,} events")
        try:
            delta = read_delta(raw[0]) if read_delta and raw[3] != "error" else None
        except (ValueError, RecursionError):
            delta = None
        if target and (delta is None or delta[0] != target or raw[3] != run[0][3]):
            _parse_run(frames, run, texts, target)
            run, texts, target = [], [], None
        if delta:
            target = delta[0]
            run.append(raw)
            texts.append(delta[1])
            continue
        _parse_event(frames, *raw)
        if may_merge and not read_delta and frames.events:
            read_delta = find_reader(frames.events[-1].data)
    if target:
        _parse_run(frames, run, texts, target)


def _is_utf8(body: bytes) -> bool:
    try:
        return body.isascii() or bool(body.decode())
    except UnicodeDecodeError:
        return False


def _parse_run(frames: Frames, run: list[_RawEvent], texts: list[str], target: Target) -> None:
    """Parse the first event and the last two, and merge those between them."""
    first, *rest = run
    parsed_before = len(frames.events)
    _parse_event(frames, *first)
    if len(frames.events) > parsed_before and (middle := rest[:-2]):
        deltas = [(text, raw[1], raw[2]) for text, raw in zip(texts[1:-2], middle, strict=True)]
        frames.events.append(merged_event(frames.events[-1], target[0], deltas))
        rest = rest[-2:]
    for raw in rest:
        _parse_event(frames, *raw)


def _parse_event(frames: Frames, data: bytes, start: int, end: int, name: str, last: bool) -> None:
    try:
        frames.events.append(Event(event_parser()(data), start, end, name))
    except ValueError:
        _parse_irregular_event(frames, data, start, end, name, last)


def _parse_irregular_event(frames: Frames, data: bytes, start: int, end: int, name: str, last: bool) -> None:
    """Data that is not one JSON value: the terminator, events run together, a cut tail, or damage."""
    try:
        text, _ = codecs.utf_8_decode(data, "strict", not last)
    except UnicodeDecodeError:
        if not frames.lost:
            frames.findings.append(Finding("BAD_ENCODING", "an event is not UTF-8", span=(start, end)))
        _malformed(frames, "an event's data is not JSON: invalid UTF-8", start, end)
        frames.lost.append(start)
        return
    position, values = len(text) - len(text.lstrip()), 0
    byte, counted = start, 0
    while position < len(text):
        if text.startswith(_DONE, position):
            if not frames.done:
                frames.done_after = len(frames.events)
            position += len(_DONE)
        else:
            try:
                value, after = parse_prefix(text, position)
            except JSONDecodeError as error:
                if last and "\n" not in text[position:]:
                    frames.cut = True
                    break
                if name not in ("error", "ping"):
                    _malformed(frames, f"an event's data is not JSON: {error.msg}: {clip(text, 80)!r}", start, end)
                if name == "error":
                    frames.events.append(Event(text, start, end, name))
                elif "{" in text[position:] or "}" in text[position:]:
                    frames.lost.append(start)
                return
            # Lines that were run together lost their prefixes, so each event's place is a near one.
            byte, counted, position = byte + len(text[counted:position].encode()), position, after
            frames.events.append(Event(value, byte, end, ""))
        values += 1
        position = _BETWEEN_VALUES.match(text, position).end()  # type: ignore[union-attr]
    if values > 1:
        _malformed(frames, "events are not separated by a blank line", start, end)


def _malformed(frames: Frames, message: str, start: int, end: int) -> None:
    if not any(finding.code == "SSE_MALFORMED" for finding in frames.findings):
        frames.findings.append(Finding("SSE_MALFORMED", message, span=(start, end)))
