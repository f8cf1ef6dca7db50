"""Turn the names that the user gives into files, and those files into exchanges."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.readers.known import entries_of
from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.files import STDIN, split_number
from iqprobe.store.masking import protect_exchange
from iqprobe.store.recording import META, RAW, is_recording
from iqprobe.store.runs import RUN_FILE, RunStore, exchange_folders, read_about

_SKIPPED_SUFFIXES = (".md", ".toml", ".py")


class Input(NamedTuple):
    """A file, one of the exchanges in a file, or a name that stands for no file."""

    source: str  # what to call it in a report
    path: Path | None = None
    error: CannotTest | None = None  # why there is no path
    entry: Entry | None = None  # set once a reader has opened the file
    number: int | None = None  # its position, if it is read along with the other exchanges of its file


class NotOneExchange(BadInput):
    """A command needs one exchange, and the name stands for several, or for a number that the file lacks."""


def find_inputs(names: Iterable[str], runs: RunStore) -> Iterator[Input]:
    """Each exchange that the names stand for, in order."""
    for found in find_files(names, runs):
        yield from _exchanges_in(found)


def find_files(names: Iterable[str], runs: RunStore) -> Iterator[Input]:
    """Each file or recording that the names stand for, unread. A name that stands for none gives an error."""
    for name in names:
        try:
            is_empty = True
            for path in _expand(runs.resolve(name), set()):
                is_empty = False
                yield Input("stdin" if path == STDIN else path.as_posix(), path)
            if is_empty:
                raise BadInput(f"{name}: the folder holds nothing to read")
        except CannotTest as error:
            yield Input(name, error=error)
        except OSError as error:
            yield Input(name, error=BadInput(f"{error.filename}: {error.strerror}"))


def one_input(name: str, runs: RunStore) -> Input:
    first, *others = find_inputs([name], runs)
    if others:
        raise _several(name, len(others) + 1, first.source)
    return first


def only_entry(file: InputFile) -> Entry:
    """The one exchange in a file, or the one that FILE#3 names."""
    path, number = split_number(file.path)
    if number is not None:
        return _numbered(entries_of(InputFile(path)), number, path)
    first, *others = entries_of(file)
    if others:
        raise _several(path, len(others) + 1, f"{path}#1")
    return first


def _several(name: object, count: int, example: str) -> NotOneExchange:
    fix = f"Name one, such as {example}. `iqprobe parse-check {name}` shows them all."
    return NotOneExchange(f"{name} holds {count} exchanges", fix)


def path_of(found: Input) -> Path:
    if found.path is None:
        raise found.error or BadInput(found.source)
    return found.path


def load_exchange(found: Input) -> Exchange:
    """The exchange with its true bytes. From now on, any credentials in it are masked in all output."""
    entry = found.entry or only_entry(InputFile(path_of(found)))
    if not entry.has_reply:
        raise BadInput(
            f"{found.source} holds a request and no reply to judge",
            f"Send the request with `iqprobe tool-probe {found.source}`, or give it beside its reply with --request.",
        )
    return load_entry(entry)


def load_entry(entry: Entry) -> Exchange:
    exchange = entry.load()
    exchange.origin = entry.origin
    protect_exchange(exchange)
    return exchange


def load_replies(inputs: Iterable[Input]) -> list[tuple[str, Exchange]]:
    """Each exchange that has a reply, with its source. In a file of several, one that can't be read is passed over."""
    replies, errors = [], []
    for found in inputs:
        try:
            replies.append((found.source, load_exchange(found)))
        except CannotTest as error:
            is_request = found.entry is not None and not found.entry.has_reply
            if found.number is None and not is_request:
                raise
            errors.append(error)
    if errors and not replies:
        raise errors[0]
    return replies


def is_chat(exchange: Exchange) -> bool:
    """False for the other requests that a run may hold, such as a model list."""
    return exchange.protocol is not None or exchange.url is None or exchange.ending != "complete"


def _expand(path: Path, seen: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path.parent if path.name == RAW and (path.parent / META).exists() else path
    elif is_recording(path) or (path / RUN_FILE).exists():
        read_about(path)  # refuses a run of a newer format
        yield from exchange_folders(path)
    elif path.resolve() not in seen:  # a link may lead back up
        seen.add(path.resolve())
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and not entry.name.endswith(_SKIPPED_SUFFIXES):
                yield from _expand(entry, seen)


def _exchanges_in(found: Input) -> Iterator[Input]:
    """A file that can't be read gives one input, which raises the error when it is loaded."""
    try:
        path, chosen = split_number(path_of(found))
        entries = entries_of(InputFile(path))
        if chosen is not None:
            yield found._replace(entry=_numbered(entries, chosen, path))
            return
        first_two = list(islice(entries, 2))
        if len(first_two) == 1:
            yield found._replace(entry=first_two[0])
            return
        for number, entry in enumerate(chain(first_two, entries), 1):
            yield Input(f"{found.source}#{number}", path, entry=entry, number=number)
    except CannotTest as error:
        yield found._replace(entry=Entry(partial(_raise, error)))


def _numbered(entries: Iterable[Entry], number: int, path: Path) -> Entry:
    count = 0
    for count, entry in enumerate(entries, 1):
        if count == number:
            return entry
    raise NotOneExchange(f"{path} has no exchange number {number}", f"Choose a number from 1 to {count}.")


def _raise(error: CannotTest) -> NoReturn:
    raise error
