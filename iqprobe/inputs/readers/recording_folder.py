"""The folder of one recorded exchange."""

from collections.abc import Iterator

from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.recording import load_recording


def recognises(file: InputFile) -> bool:
    return file.path.is_dir()


def entries(file: InputFile) -> Iterator[Entry]:
    yield Entry(lambda: load_recording(file.path))
