"""Decode a HAR file. Most of one is scripts and images, so a body stays a view of the file until it is needed."""

import base64
from collections.abc import Iterator
from functools import partial

import msgspec

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange, Origin
from iqprobe.inputs.captured import CapturedRequest, Headers, captured_exchange, no_model_traffic
from iqprobe.inputs.readers.reader import Entry, InputFile

_NULL = msgspec.Raw(b"null")
_FIREFOX_BODY_BYTES = 1 << 20  # it keeps no more of a body, but gives the whole size
_DAMAGED = (ValueError, RecursionError, msgspec.MsgspecError)


class _Header(msgspec.Struct):
    name: str
    value: str = ""


class _Content(msgspec.Struct):
    text: msgspec.Raw = _NULL
    encoding: str | None = None
    size: float | None = None
    comment: str | None = None

    @property
    def is_stored(self) -> bool:
        return self.text not in (_NULL, msgspec.Raw(b'""'))

    def is_cut(self, body: bytes) -> bool:
        """Whether the recorder kept only the start of the body."""
        is_shorter = len(body) < (self.size or 0)
        return is_shorter and (len(body) >= _FIREFOX_BODY_BYTES or "truncated" in (self.comment or "").lower())

    def read(self) -> bytes:
        text = msgspec.json.decode(self.text, type=str | None) or ""
        return base64.b64decode(text) if self.encoding == "base64" else text.encode()


class _Request(msgspec.Struct, rename="camel"):
    method: str = ""
    url: str = ""
    headers: msgspec.Raw = _NULL
    post_data: _Content | None = None


class _Response(msgspec.Struct):
    status: int = 0
    headers: msgspec.Raw = _NULL
    content: _Content | None = None


class _Entry(msgspec.Struct):
    request: _Request
    response: _Response | None = None
    time: float | None = None  # milliseconds


class _Log(msgspec.Struct):
    entries: list[_Entry]


class _Archive(msgspec.Struct):
    log: _Log


def read_archive(file: InputFile) -> Iterator[Entry]:
    try:
        archived = msgspec.json.decode(memoryview(file.data)[file.data.index(b"{") :], type=_Archive).log.entries
        chosen = [
            (number, entry)
            for number, entry in enumerate(archived, 1)
            if entry.request.method.upper() == "POST" and _captured(entry.request).asks_a_model
        ]
    except _DAMAGED as error:
        raise BadInput(f"{file.path} is a damaged HAR file: {error}", "Export it again.") from None
    if not chosen:
        raise no_model_traffic(file.path, len(archived))
    for number, entry in chosen:
        response = entry.response or _Response()
        # A browser leaves out the bodies that it no longer holds, but an error's status is worth judging alone.
        has_reply = response.status >= 300 or bool(response.status and response.content and response.content.is_stored)
        yield Entry(partial(_exchange, entry, response), Origin("HAR file", f"entry {number}"), has_reply)


def _exchange(entry: _Entry, response: _Response) -> Exchange:
    try:
        headers, body = _pairs(response.headers), response.content.read() if response.content else b""
    except _DAMAGED as error:
        raise BadInput(f"this entry of the HAR file is damaged: {error}", "Export it again.") from None
    if response.content and response.content.is_cut(body):
        raise BadInput(
            "the HAR file holds only the start of this reply",
            "Raise the recorder's limit, and record it again. In Firefox, it is devtools.netmonitor.responseBodyLimit.",
        )
    exchange = captured_exchange(_captured(entry.request), response.status, headers, body)
    exchange.seconds = entry.time / 1000 if entry.time and entry.time > 0 else None
    return exchange


def _captured(request: _Request) -> CapturedRequest:
    body = request.post_data.read().decode("utf-8", "replace") if request.post_data else ""
    return CapturedRequest(request.url, _pairs(request.headers), body)


def _pairs(headers: msgspec.Raw) -> Headers:
    return [(header.name, header.value) for header in msgspec.json.decode(headers, type=list[_Header] | None) or []]
