"""A response with its status line and headers, as `curl -i` saves it."""

import re
from collections.abc import Iterator

from iqprobe.core.exchange import Exchange, Origin
from iqprobe.inputs.readers.reader import Entry, InputFile

_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?HTTP/[\d.]+ (\d{3})[^\r\n]*\r?\n(?:[^\r\n]+\r?\n)*\r?\n")


def entries(file: InputFile) -> Iterator[Entry]:
    if _HEAD.match(file.data):
        yield Entry(lambda: _read(file.data), Origin("HTTP response with its headers"), has_request=False)


def _read(data: bytes) -> Exchange:
    """The last head is the response's own. Others, such as "100 Continue", may come before it."""
    status, start = 200, 0
    while head := _HEAD.match(data, start):
        status, start = int(head[1]), head.end()
    return Exchange(data[start:], status=status)
