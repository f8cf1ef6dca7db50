"""A bulk run's results, a line for each as it finishes, so that a killed run can go on."""

import sys
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.jsontext import encode_json, parse_json
from iqprobe.store.files import storing
from iqprobe.store.masking import mask

JOURNAL = "results.jsonl"
Entry = dict[str, Any]  # a result's JSON object, with its `number` in the run


def read_journal(folder: Path) -> Iterator[tuple[int, Entry]]:
    """Each entry and its offset. A line that a kill tore is no entry."""
    offset = 0
    try:
        with (folder / JOURNAL).open("rb") as file:
            for line in file:
                entry = None
                with suppress(ValueError, OverLimit):
                    entry = parse_json(line.decode())
                if isinstance(entry, dict):
                    yield offset, entry
                offset += len(line)
    except FileNotFoundError:
        return
    except OSError as error:
        raise BadInput(f"{folder / JOURNAL}: {error.strerror}") from None


class Journal:
    """Entries stay on disk: memory holds eight bytes for each."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self._offsets = array("q")
        with storing(self.path):
            self._file = self.path.open("a+b")
            _claim(self._file.fileno(), folder)
            self._size = self._file.seek(0, 2)
            self._file.seek(max(self._size - 1, 0))
            if self._file.read(1) not in (b"", b"\n"):
                self._write(b"\n")

    def close(self) -> None:
        with suppress(OSError):  # a failed write was reported when it happened
            self._file.close()

    def __contains__(self, number: int) -> bool:
        return number < len(self._offsets) and self._offsets[number] >= 0

    def __getitem__(self, number: int) -> Entry:
        with storing(self.path):
            self._file.seek(self._offsets[number])
            return parse_json(self._file.readline().decode())  # type: ignore[no-any-return]

    def keep(self, number: int, offset: int) -> None:
        self._offsets.extend(array("q", [-1]) * (number + 1 - len(self._offsets)))
        self._offsets[number] = offset

    def append(self, entry: Entry) -> None:
        offset = self._size
        with storing(self.path):
            self._write(mask(encode_json(entry)) + b"\n")
        self.keep(entry["number"], offset)

    def _write(self, data: bytes) -> None:
        self._file.seek(0, 2)
        self._size += self._file.write(data)
        self._file.flush()


def _claim(descriptor: int, folder: Path) -> None:
    """The lock ends with the process, however that ends."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BadInput(f"the run {folder} is still going on in another process") from None
    except OSError:
        pass  # some network file systems have no locks
