"""From a body's bytes to one JSON document or a list of events: SSE, NDJSON or plain JSON."""

import codecs
import re
from json import JSONDecodeError

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import parse_prefix, skip_space
from iqprobe.core.reply import Event
from iqprobe.wire.events import FindReader, Frames, read_ndjson, read_sse

_LEADING = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_SSE_START = re.compile(rb"(?:data|event|id|retry)?:")
_SSE_DATA = re.compile(rb"(?:\A|[\r\n])data: ?[{\[]")
_HTML_START = re.compile(rb"(?:<\?xml[^>]*>\s*)?<(?:!doctype|html|head|body)", re.IGNORECASE)
_TITLE = re.compile(rb"<(?:title|h1)[^<>]{0,200}>([^<]{1,200})", re.IGNORECASE)
_NEXT_LINE_IS_JSON = re.compile(r"[ \t]*[\r\n]\s*\{")
_PYTHON_REPR = re.compile(rb"""(?:\xef\xbb\xbf)?\s*(?:\[?\{\s*'|b['"]|\[?[A-Z]\w+\(\s*\w+=)""")
# Gemini streams one JSON array unless it is asked for SSE.
_ARRAY_START = re.compile(rb'\[\s*\{\s*"(?:candidates|promptFeedback|usageMetadata|createTime|modelVersion)"')


def read_frames(body: bytes, find_reader: FindReader) -> Frames:
    """Raises OverLimit."""
    if len(body) > limits.BODY_BYTES:
        raise OverLimit(f"the body is larger than {limits.BODY_BYTES >> 20} MiB")
    start = _LEADING.match(body).end()  # type: ignore[union-attr]
    if _HTML_START.match(body, start):
        import html

        title = _TITLE.search(body)
        named = f" titled {html.unescape(title[1].decode('utf-8', 'replace')).strip()!r}" if title else ""
        page = Finding("HTML_BODY", f"a web page{named} came back", span=(start, min(len(body), start + 15)))
        return Frames(findings=[page, _not_json("Expecting value", body, start)])
    if _SSE_START.match(body, start) or (body[start : start + 1] not in b"{[" and _SSE_DATA.search(body)):
        return read_sse(body, start, find_reader)
    return _read_json(body, start, find_reader)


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


def _read_json(body: bytes, start: int, find_reader: FindReader) -> Frames:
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
        return read_ndjson(body, start, find_reader)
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
