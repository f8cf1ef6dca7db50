"""From a body's bytes to one JSON document or a list of events: SSE, NDJSON or plain JSON."""

import codecs
import html
import re
from dataclasses import dataclass, field
from json import JSONDecodeError
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, event_parser, parse_prefix, skip_space
from iqprobe.core.reply import Event

_LEADING = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_SSE_START = re.compile(rb"(?:data|event|id|retry)?:")
_SSE_DATA = re.compile(rb"(?:\A|[\r\n])data: ?[{\[]")
_HTML_START = re.compile(rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype|html|head|body)", re.IGNORECASE)
_TITLE = re.compile(rb"<(?:title|h1)[^<>]{0,200}>([^<]{1,200})", re.IGNORECASE)
_NEXT_LINE_IS_JSON = re.compile(r"[ \t]*[\r\n]\s*\{")
_PYTHON_REPR = re.compile(rb"""(?:\xef\xbb\xbf)?\s*(?:\[?\{\s*'|b['"]|\[?[A-Z]\w+\(\s*\w+=)""")
_GLUE = re.compile(r"\s*(?:data: ?)?")
_DONE = "[DONE]"
# Gemini streams one JSON array unless it is asked for SSE.
_ARRAY_START = re.compile(rb'\[\s*\{\s*"(?:candidates|promptFeedback|usageMetadata|createTime|modelVersion)"')


@dataclass(slots=True)
class Frames:
    stream: bool = False
    sse: bool = False
    parsed: bool = False  # `document` holds the body
    document: Any = None
    events: list[Event] = field(default_factory=list)
    done: bool = False  # `[DONE]` arrived
    cut: bool = False  # the body ends inside an event
    lost: list[int] = field(default_factory=list)  # where unreadable events began
    findings: list[Finding] = field(default_factory=list)


def read_frames(body: bytes) -> Frames:
    if len(body) > limits.BODY_BYTES:
        raise OverLimit(f"the body is larger than {limits.BODY_BYTES >> 20} MiB")
    start = _LEADING.match(body).end()  # type: ignore[union-attr]
    if _HTML_START.match(body, start):
        title = _TITLE.search(body)
        named = f" titled {html.unescape(title[1].decode('utf-8', 'replace')).strip()!r}" if title else ""
        page = Finding("HTML_BODY", f"a web page{named} came back", span=(start, min(len(body), start + 15)))
        return Frames(findings=[page, _not_json("Expecting value", body, start)])
    if _SSE_START.match(body, start) or (body[start : start + 1] not in b"{[" and _SSE_DATA.search(body)):
        return _read_sse(body, start)
    return _read_json(body, start)


def _not_json(reason: str, body: bytes, position: int) -> Finding:
    line = body.count(b"\n", 0, position) + 1
    column = len(body[body.rfind(b"\n", 0, position) + 1 : position].decode("utf-8", "replace")) + 1
    message = f"{reason.removesuffix(' at')} at line {line} column {column} (byte {position})"
    character = body[position : position + 4].decode("utf-8", "surrogateescape")[:1].encode("utf-8", "surrogateescape")
    finding = Finding("RAW_NOT_JSON", message, span=(position, position + len(character)))
    if _PYTHON_REPR.match(body):
        finding.message += "; this is a Python repr, not JSON"
        finding.fix = "If a script saved this, have it write the response's bytes, or json.dumps() of the value."
    return finding


def _read_json(body: bytes, start: int) -> Frames:
    if start == len(body):
        return Frames(findings=[_not_json("The body is empty: expecting value", body, start)])
    try:
        # A character that the end of the body cuts in two is left out, and shows as a cut.
        text, _ = codecs.utf_8_decode(body[start:], "strict", False)
    except UnicodeDecodeError as error:
        bad = start + error.start
        encoding = Finding("BAD_ENCODING", f"byte {bad} (0x{body[bad]:02x}) is not UTF-8", span=(bad, bad + 1))
        return Frames(findings=[encoding, _not_json("Invalid UTF-8", body, bad)])
    if _ARRAY_START.match(body, start):
        return _read_array(text, body, start)
    try:
        document, end = parse_prefix(text)
    except JSONDecodeError as error:
        return Frames(findings=[_not_json(error.msg, body, start + len(text[: error.pos].encode()))])
    if _NEXT_LINE_IS_JSON.match(text, end) and "\n" not in text[:end]:
        return _read_ndjson(body, start)
    frames = Frames(parsed=True, document=document)
    if rest := body[start + len(text[:end].encode()) :].lstrip():
        frames.findings.append(_not_json("Extra data", body, len(body) - len(rest)))
    return frames


def _read_array(text: str, body: bytes, byte: int) -> Frames:
    frames, position = Frames(stream=True), 0
    while text.startswith(("[", ","), position):
        begin = skip_space(text, position + 1)
        byte += begin - position
        try:
            value, end = parse_prefix(text, begin)
        except JSONDecodeError as error:
            if text.rstrip().endswith("]") and error.pos < len(text) and "Unterminated" not in error.msg:
                frames.findings.append(_not_json(error.msg, body, byte + len(text[begin : error.pos].encode())))
            break
        size = len(text[begin:end].encode())
        frames.events.append(Event(value, byte, byte + size))
        position = skip_space(text, end)
        byte += size + position - end
    frames.cut = not text.startswith("]", position)
    return frames


def _read_ndjson(body: bytes, position: int) -> Frames:
    frames = Frames(stream=True)
    for line in body[position:].splitlines(keepends=True):
        if not line.isspace():
            _dispatch(frames, line, position, position + len(line.rstrip()), "", last=line[-1] not in b"\r\n")
        position += len(line)
    return frames


def _read_sse(body: bytes, position: int) -> Frames:
    frames = Frames(stream=True, sse=True)
    data: list[bytes] = []
    name, start, end = "", 0, 0
    # Unlike str, bytes split only at CR, LF and CRLF, as the format demands.
    for line in body[position:].splitlines(keepends=True):
        if line.isspace():
            if data:
                _dispatch(frames, b"\n".join(data), start, end, name, False)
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
            _read_bare_line(frames, line, position)
        position += len(line)
    if data:
        _dispatch(frames, b"\n".join(data), start, end, name, last=True)
    return frames


def _read_bare_line(frames: Frames, line: bytes, start: int) -> None:
    """Gateways put a JSON body, often an error, after keep-alive comments. Clients would not see it."""
    end = start + len(line.rstrip())
    _malformed(frames, "a line of JSON lacks its `data:` prefix", start, end)
    _dispatch(frames, line, start, end, "", last=False)


def _dispatch(frames: Frames, data: bytes, start: int, end: int, name: str, last: bool) -> None:
    if len(frames.events) + len(frames.lost) >= limits.EVENTS:
        raise OverLimit(f"the stream has more than {limits.EVENTS:,} events")
    try:
        frames.events.append(Event(event_parser()(data), start, end, name))
    except ValueError:
        _salvage(frames, data, start, end, name, last)


def _salvage(frames: Frames, data: bytes, start: int, end: int, name: str, last: bool) -> None:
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
            frames.done, position = True, position + len(_DONE)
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
        position = _GLUE.match(text, position).end()  # type: ignore[union-attr]
    if values > 1:
        _malformed(frames, "events are not parted by a blank line", start, end)


def _malformed(frames: Frames, message: str, start: int, end: int) -> None:
    if not any(finding.code == "SSE_MALFORMED" for finding in frames.findings):
        frames.findings.append(Finding("SSE_MALFORMED", message, span=(start, end)))
