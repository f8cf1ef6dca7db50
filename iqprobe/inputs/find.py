"""Turn what the user names into exchanges: runs, failure files, saved bodies, folders and stdin."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.store.failures import is_failure, read_failure
from iqprobe.store.files import STDIN, decode, parse_typed, read_bytes
from iqprobe.store.masking import mask
from iqprobe.store.recording import META, RAW, is_recording, load_recording
from iqprobe.store.runs import RUN_FILE, RunStore, exchange_folders, read_about

_HTTP_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?HTTP/[\d.]+ (\d{3})[^\r\n]*\r?\n(?:[^\r\n]+\r?\n)*\r?\n")
_FAILURE_KEY = re.compile(rb"""(?<!\\)["'](?:raw_output|tool_schema)["']\s*:""")
_NOT_RECORDINGS = (".md", ".toml", ".py")


class Input(NamedTuple):
    source: str
    path: Path | None = None
    error: CannotTest | None = None


def find_inputs(names: Iterable[str], runs: RunStore) -> Iterator[Input]:
    """Each file or recording that the names stand for, in order. A name that stands for none gives an error."""
    for name in names:
        try:
            found = False
            for path in _expand(runs.resolve(name), set()):
                found = True
                yield Input("stdin" if path == STDIN else path.as_posix(), path)
            if not found:
                raise BadInput(f"{name}: the folder holds nothing to read")
        except CannotTest as error:
            yield Input(name, error=error)
        except OSError as error:
            yield Input(name, error=BadInput(f"{error.filename}: {error.strerror}"))


def _expand(path: Path, seen: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path.parent if path.name == RAW and (path.parent / META).exists() else path
    elif is_recording(path) or (path / RUN_FILE).exists():
        read_about(path)
        yield from exchange_folders(path)
    elif path.resolve() not in seen:  # a link may lead back up
        seen.add(path.resolve())
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and not entry.name.endswith(_NOT_RECORDINGS):
                yield from _expand(entry, seen)


def one_input(name: str, runs: RunStore) -> Input:
    first, *others = find_inputs([name], runs)
    if others:
        raise BadInput(f"{name} holds {len(others) + 1} exchanges", f"Name one, such as {first.source}.")
    return first


def path_of(found: Input) -> Path:
    if found.path is None:
        raise found.error or BadInput(found.source)
    return found.path


def load_exchange(found: Input) -> Exchange:
    path = path_of(found)
    if path.is_dir():
        return load_recording(path)
    body = read_bytes(path)
    if path == STDIN and not body:
        raise BadInput("no input: stdin is empty", "Name a file, a folder or a run, or pipe a body in.")
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = decode(body, path).encode()  # as PowerShell's `>` saves it
    if _FAILURE_KEY.search(body) and not body.lstrip().startswith((b"data:", b"event:", b"HTTP/")):
        value = parse_typed(decode(body, path), path)
        if is_failure(value):
            return read_failure(value, path).exchange
    status = 200
    while head := _HTTP_HEAD.match(body):  # as `curl -i` saves it, perhaps after "100 Continue"
        status, body = int(head[1]), body[head.end() :]
    return Exchange(mask(body), status=status)


def is_chat(exchange: Exchange) -> bool:
    """False for the other requests that a run may hold, such as a model list."""
    return exchange.protocol is not None or exchange.url is None or exchange.ending != "complete"
