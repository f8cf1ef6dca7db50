"""What a reader is given, and what it gives back."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from iqprobe.core.exchange import Exchange
from iqprobe.store.files import decode, parse_typed, read_bytes

_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class InputFile:
    """A file, a recording's folder or stdin. It is read at most once, however many readers look at it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def data(self) -> bytes:
        """Its bytes, unmasked. UTF-16, which PowerShell's `>` writes, is turned back into UTF-8."""
        data = read_bytes(self.path)
        return decode(data, self.path).encode() if data.startswith(_UTF_16_MARKS) else data

    @cached_property
    def json(self) -> Any:
        return parse_typed(decode(self.data, self.path), self.path)


class Entry(NamedTuple):
    """One exchange in a file. It is loaded only when it is needed, so a bad one does not spoil the others."""

    load: Callable[[], Exchange]
    place: str = ""  # where it is in a file that holds several, such as a line number


class Reader(Protocol):
    """A module with these two functions."""

    def recognises(self, file: InputFile) -> bool: ...

    def entries(self, file: InputFile) -> Iterator[Entry]: ...
