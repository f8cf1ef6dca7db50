"""JSON that a script saved: lines or a list of replies, pairs of request and reply, batch output, or a request."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from iqprobe.core.errors import BadInput, CannotTest, OverLimit
from iqprobe.core.exchange import BARE_BODY, Exchange
from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import dig
from iqprobe.inputs.printed.records import Record, join_streams, records_in
from iqprobe.inputs.printed.replies import as_reply, is_event, reply_around
from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.files import decode
from iqprobe.wire.errors import looks_like_error
from iqprobe.wire.protocols import protocol_of

_START = re.compile(rb'(?:\[\s*){0,2}\{\s*"')
_UNDECODED = re.compile("[\udc80-\udcff]")


def entries(file: InputFile) -> Iterator[Entry]:
    if not _START.match(file.head):
        return
    try:
        yield from _lines(file) if _holds_lines(file) else _one_value(file)
    except OverLimit:
        yield _as_body(file)  # which is refused when it is judged


def _as_body(file: InputFile) -> Entry:
    return Entry(lambda: Exchange(file.data), BARE_BODY, has_request=False)


def _numbered_lines(file: InputFile) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(file.data), "utf-8", "surrogateescape"), 1):
        if (text := line.lstrip("\ufeff").strip()) and not text.startswith(("#", "//")):
            yield number, text


def _holds_lines(file: InputFile) -> bool:
    head = [line for _, line in islice(_numbered_lines(file), 2)]
    return len(head) == 2 and head[1].startswith(("{", "[")) and json_or_none(head[0]) is not None


def _lines(file: InputFile) -> Iterator[Entry]:
    _, first_line = next(_numbered_lines(file))
    first = json_or_none(first_line)
    if protocol_of(first) and is_event(first) and "choices" not in first:
        yield _as_body(file)  # Ollama streams lines of JSON
        return
    records = join_streams(chain.from_iterable(_in_line(*numbered) for numbered in _numbered_lines(file)))
    for record in records:
        yield record.entry(_form(first, "JSON lines"))


def _in_line(number: int, line: str) -> Iterator[Record]:
    try:
        if _UNDECODED.search(line):
            raise BadInput(f"line {number} is not UTF-8", "Save the file as UTF-8.")
        value = json_or_none(line)
        if value is None:
            raise BadInput(f"line {number} is not JSON", "The line may be cut off. Save the file again.")
    except CannotTest as error:
        yield Record(problem=error)
        return
    for record in records_in(value):
        place = ", ".join(filter(None, [f"line {number}", record.place]))
        yield replace(record, place=place, raw=line if record.reply is value else record.raw)


def _one_value(file: InputFile) -> Iterator[Entry]:
    value = json_or_none(file.data.decode("utf-8-sig", "replace"))
    records = list(join_streams(records_in(value)))
    if _is_a_servers_own(value, records):
        yield _as_body(file)
        return
    decode(file.data, file.path)  # a server's bad bytes are judged, but a saved file's would change its text
    if not records and (reply := reply_around(value)):
        yield Record(reply=reply).entry("part of a reply")
    for record in records:
        yield record.entry(_form(value, "saved JSON" if record.has_reply else "request"))


def _is_a_servers_own(value: Any, records: list[Record]) -> bool:
    """A server may send a reply that is wrapped, or Gemini's list of events. Those are judged as they are."""
    if isinstance(value, list):
        return bool(dig(value, 0, "error")) or (dig(value, 0, "candidates") and as_reply(value[0]) is value[0])
    if protocol_of(value) or not records:
        return looks_like_error(value) or (value is not None and as_reply(value) is value)
    is_langchain = as_reply(value) is not None or "messages" in value
    return not (records[0].request or "custom_id" in value or is_langchain or records[0].raw)


def _form(value: Any, otherwise: str) -> str:
    return "batch file" if dig(value, "custom_id") else otherwise
