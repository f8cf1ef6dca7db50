"""Turn the names that the user gives into files, and those files into exchanges."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.readers.known import only_exchange, reader_for
from iqprobe.inputs.readers.reader import InputFile
from iqprobe.store.files import STDIN
from iqprobe.store.masking import protect_exchange
from iqprobe.store.recording import META, RAW, is_recording
from iqprobe.store.runs import RUN_FILE, RunStore, exchange_folders, read_about

_SKIPPED_SUFFIXES = (".md", ".toml", ".py")


class Input(NamedTuple):
    """A file, one of the exchanges in a file, or a name that stands for no file."""

    source: str  # what to call it in a report
    path: Path | None = None
    error: CannotTest | None = None  # why there is no path
    load: Callable[[], Exchange] | None = None  # set once a reader has opened the file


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
    if not others:
        return first
    is_one_file = first.path == others[0].path
    fix = "Give a file that holds exactly one." if is_one_file else f"Name one, such as {first.source}."
    raise BadInput(f"{name} holds {len(others) + 1} exchanges", fix)


def path_of(found: Input) -> Path:
    if found.path is None:
        raise found.error or BadInput(found.source)
    return found.path


def load_exchange(found: Input) -> Exchange:
    """The exchange with its true bytes. From now on, any credentials in it are masked in all output."""
    exchange = found.load() if found.load else only_exchange(InputFile(path_of(found)))
    protect_exchange(exchange)
    return exchange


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
        file, is_empty = InputFile(path_of(found)), True
        for entry in reader_for(file).entries(file):
            is_empty = False
            source = f"{found.source}:{entry.place}" if entry.place else found.source
            yield Input(source, found.path, load=entry.load)
        if is_empty:
            raise BadInput(f"{found.source} holds no exchange")
    except CannotTest as error:
        yield found._replace(load=partial(_raise, error))


def _raise(error: CannotTest) -> NoReturn:
    raise error
