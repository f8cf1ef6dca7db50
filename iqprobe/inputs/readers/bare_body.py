"""A response's body and nothing else: JSON, a stream, or whatever else the server sent."""

from collections.abc import Iterator

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.files import STDIN


def recognises(file: InputFile) -> bool:
    return True


def entries(file: InputFile) -> Iterator[Entry]:
    if file.path == STDIN and not file.data:
        raise BadInput("no input: stdin is empty", "Name a file, a folder or a run, or pipe a body in.")
    yield Entry(lambda: Exchange(file.data))
