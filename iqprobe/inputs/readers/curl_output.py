"""A response with its status line and headers, as `curl -i` saves it."""

import re
from collections.abc import Iterator

from iqprobe.core.exchange import Exchange
from iqprobe.inputs.readers.reader import Entry, InputFile

_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?HTTP/[\d.]+ (\d{3})[^\r\n]*\r?\n(?:[^\r\n]+\r?\n)*\r?\n")


def recognises(file: InputFile) -> bool:
    return _HEAD.match(file.data) is not None


def entries(file: InputFile) -> Iterator[Entry]:
    yield Entry(lambda: _read(file.data))


def _read(data: bytes) -> Exchange:
    """The last head is the response's own. Others, such as "100 Continue", may come before it."""
    status, start = 200, 0
    while head := _HEAD.match(data, start):
        status, start = int(head[1]), head.end()
    return Exchange(data[start:], status=status)
