"""A bulk run's results, a line for each as it finishes, so that a killed run can go on."""

import sys
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from iqprobe.core.code import Layer, Level
from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import encode_json, parse_json
from iqprobe.store.files import storing
from iqprobe.store.masking import mask

JOURNAL = "results.jsonl"


class StoredFinding(msgspec.Struct, frozen=True):
    code: str
    level: Level
    layer: Layer
    message: str
    fix: str


class Usage(msgspec.Struct, frozen=True):
    prompt_tokens: int | None
    completion_tokens: int | None


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One try. Its fields are those keys of the result's JSON object that rates are made from."""

    number: int
    source: str
    request_id: str | None  # None if the input could not be read
    run: str | None
    failure: str | None
    sent: bool
    tested: bool
    ok: bool
    stored_findings: list[StoredFinding] = msgspec.field(name="findings")
    triggered: bool
    schema_valid: bool | None
    seconds: float | None
    first_token: float | None
    usage: Usage
    retries: int
    reply_id: str | None = None
    cache_hit: bool = False
    turns: int | None = None  # how many a loop took, if the try is a loop
    document: Any  # the whole JSON object

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> "Entry":
        return msgspec.convert(document | {"document": document}, cls)

    def to_dict(self) -> dict[str, Any]:
        return dict(self.document)

    @property
    def findings(self) -> list[Finding]:
        return [Finding.from_dict(finding) for finding in self.document["findings"]]

    @property
    def exit_status(self) -> int:
        if not self.tested:
            return 2
        return 0 if self.ok else 1

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys(finding.code for finding in self.stored_findings))


def finished_entries(folder: Path, total: int) -> Iterator[Entry]:
    """The tries that were tested, each once. The others are still to be done."""
    return (entry for _, entry in _finished_with_offsets(folder, total))


def _finished_with_offsets(folder: Path, total: int) -> Iterator[tuple[int, Entry]]:
    seen = bytearray(total + 1)
    for offset, document in _read_lines(folder):
        try:
            entry = Entry.from_dict(document)
        except msgspec.ValidationError as error:
            raise BadInput(f"{folder / JOURNAL}: the line at byte {offset} is not a result: {error}") from None
        if entry.tested and 0 < entry.number <= total and not seen[entry.number]:
            seen[entry.number] = True
            yield offset, entry


def _read_lines(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each JSON object and its offset. A line that a kill left unfinished is left out."""
    offset = 0
    try:
        with (folder / JOURNAL).open("rb") as file:
            for line in file:
                document = None
                with suppress(ValueError, OverLimit):
                    document = parse_json(line.decode())
                if isinstance(document, dict):
                    yield offset, document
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
            return Entry.from_dict(parse_json(self._file.readline().decode()))

    def load(self, total: int) -> Iterator[Entry]:
        """Read the tries that were tested before the run was resumed, and remember where they are."""
        for offset, entry in _finished_with_offsets(self.path.parent, total):
            self._index(entry.number, offset)
            yield entry

    def _index(self, number: int, offset: int) -> None:
        self._offsets.extend(array("q", [-1]) * (number + 1 - len(self._offsets)))
        self._offsets[number] = offset

    def append(self, entry: Entry) -> None:
        offset = self._size
        with storing(self.path):
            self._write(mask(encode_json(entry.document)) + b"\n")
        self._index(entry.number, offset)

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
