"""Read files as people save them, and write files that are never seen half-written."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, CannotStore, OverLimit
from iqprobe.core.jsontext import encode_json
from iqprobe.core.literal import LiteralError, read_whole
from iqprobe.store.masking import mask, mask_json

FORMAT = 1
STDIN = Path("-")


def split_number(path: Path) -> tuple[Path, int | None]:
    """FILE#3 names the third exchange in FILE, unless a file has that very name."""
    numbered = re.fullmatch(r"(.+)#([0-9]{1,9})", str(path))
    if numbered and not os.path.exists(path) and os.path.isfile(numbered[1]):
        return Path(numbered[1]), int(numbered[2])
    return path, None


def read_bytes(path: Path) -> bytes:
    too_large = OverLimit(f"{path} is larger than {limits.FILE_BYTES >> 20} MiB")
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        else:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                if size > limits.FILE_BYTES:
                    raise too_large
                data = file.read(size or limits.FILE_BYTES + 1)  # a pipe or a device has no size, and may have no end
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(data) > limits.FILE_BYTES:
        raise too_large
    return data


def decode(data: bytes, path: Path) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: byte {error.start} is not {error.encoding}", "Save the file as UTF-8.") from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def parse_typed(text: str, source: object) -> Any:
    """JSON as people type it: comments, trailing commas and Python's spelling are read."""
    try:
        return read_whole(text).value
    except LiteralError as error:
        line, column = text.count("\n", 0, error.position) + 1, error.position - text.rfind("\n", 0, error.position)
        found = _quotable(text[error.position : error.position + 20])
        place = f"at line {line} column {column}" + (f", which has {found!r}" if found else "")
        reason = f"{error} {place}" if text.strip() else "it is empty"
        raise BadInput(f"{source} is not JSON: {reason}") from None
    except OverLimit as error:
        raise OverLimit(f"{source}: {error}") from None


def _quotable(text: str) -> str:
    """The start of a line, up to where a key might begin: a key that lacks its quotes is a common mistake."""
    return re.split(r"\n|(?<=[\w-]{5})[\w-]{3}", text)[0].strip()


def read_json(path: Path) -> Any:
    return parse_typed(read_text(path), path)


def check_format(stored: Any, path: Path) -> dict[str, Any]:
    if not isinstance(stored, dict):
        raise BadInput(f"{path} does not hold a JSON object")
    version = stored.get("format", FORMAT)
    if type(version) is not int:
        raise BadInput(f"{path}: format must be a whole number, such as {FORMAT}")
    if version > FORMAT:
        message = f"{path} has format {version}, and this iqprobe reads up to format {FORMAT}"
        raise BadInput(message, "It was written by a newer version: upgrade iqprobe.")
    return stored


@contextmanager
def storing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotStore(f"{path} could not be written: {error.strerror}") from None


def write_whole(path: Path, data: bytes) -> None:
    """Write with keys masked."""
    write_atomically(path, mask(data))


def write_atomically(path: Path, data: bytes) -> None:
    """Write what is masked already. The file appears complete or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with storing(path):
        try:
            partial.write_bytes(data)
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, encode_json(mask_json(value), indent=2) + b"\n")
