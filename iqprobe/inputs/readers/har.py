"""An HTTP Archive, as browsers, mitmproxy and Charles export it."""

import re
from collections.abc import Iterator

from iqprobe.inputs.readers.reader import Entry, InputFile

_START = re.compile(rb'\{\s*"log"\s*:\s*\{')


def entries(file: InputFile) -> Iterator[Entry]:
    if _START.match(file.head):
        from iqprobe.inputs.har_archive import read_archive  # msgspec is slow to import

        yield from read_archive(file)
