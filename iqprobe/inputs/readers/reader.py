"""What a reader is given, and what it gives back."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from iqprobe.core.exchange import Exchange, Origin
from iqprobe.store.files import decode, parse_typed, read_bytes

_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_HEAD_BYTES = 4096


class InputFile:
    """A file, a recording's folder or stdin. It is read at most once, however many readers look at it."""

    def __init__(self, path: Path, part: str | None = None) -> None:
        """With `part`, it stands for only that part of the file, such as one code block."""
        self.path, self._part = path, part

    @cached_property
    def data(self) -> bytes:
        """Its bytes, unmasked. UTF-16, which PowerShell's `>` writes, is turned back into UTF-8."""
        if self._part is not None:
            return self._part.encode()
        data = read_bytes(self.path)
        return decode(data, self.path).encode() if data.startswith(_UTF_16_MARKS) else data

    @cached_property
    def head(self) -> bytes:
        """Its first bytes after any space, which are enough to tell most forms apart."""
        return self.data[:_HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip()

    @cached_property
    def text(self) -> str:
        """Without colours and log prefixes. Empty if it is not text."""
        from iqprobe.inputs.pasted import without_decoration

        try:
            return without_decoration(self.data.decode(json.detect_encoding(self.data)))
        except UnicodeDecodeError:
            return ""

    @cached_property
    def json(self) -> Any:
        return parse_typed(decode(self.data, self.path), self.path)


class Entry(NamedTuple):
    """One exchange in a file. It is loaded only when it is needed, so a bad one does not spoil the others."""

    load: Callable[[], Exchange]
    origin: Origin | None = None  # None for iqprobe's own formats
    has_reply: bool = True
    has_request: bool = True  # if not, it answers a request that comes just before it in the file


class Reader(Protocol):
    """A module with this one function."""

    def entries(self, file: InputFile) -> Iterator[Entry]:
        """Nothing, if the file is in another form."""
