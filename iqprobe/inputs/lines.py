"""A file of JSON lines, read one line at a time."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, CannotTest, OverLimit
from iqprobe.store.files import parse_typed

_SUFFIXES = (".jsonl", ".ndjson")
_UNDECODED = "\0"  # JSON has no place for it, so it can mark bad bytes and spoil only their own line
codecs.register_error("iqprobe.mark", lambda error: (_UNDECODED, error.end))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor a comment, with their numbers. Only CR and LF end a line."""
    try:
        with path.open("rb") as file:
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "iqprobe.mark")
            for number, line in enumerate(iter(lambda: text.readline(limits.FILE_BYTES + 1), ""), 1):
                if len(line) > limits.FILE_BYTES:
                    raise OverLimit(f"{path} line {number} is longer than {limits.FILE_BYTES >> 20} MiB")
                # Files that were joined end to end have a byte order mark at each seam.
                if (line := line.lstrip("\ufeff").strip()) and not line.startswith(("#", "//")):
                    yield number, line
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


def parse_line(line: str, source: object) -> Any:
    if _UNDECODED in line:
        raise BadInput(f"{source} has bytes that are not text", "Save the file as UTF-8.")
    try:
        return parse_typed(line, source)
    except BadInput as error:
        raise BadInput(str(error).replace(" at line 1 column ", " at column ")) from None


def holds_lines(path: Path) -> bool:
    """By its name, or because a whole object on the first line is followed by another."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file() or path.stat().st_size > limits.FILE_BYTES:
        return False
    try:
        with closing(read_lines(path)) as lines:  # type: ignore[type-var]
            head = [line for _, line in islice(lines, 2)]
        return len(head) == 2 and head[1].startswith("{") and isinstance(parse_line(head[0], path), dict)
    except CannotTest:
        return False
