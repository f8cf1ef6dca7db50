"""The folder of one recorded exchange."""

from collections.abc import Iterator

from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.recording import load_recording


def entries(file: InputFile) -> Iterator[Entry]:
    if file.path.is_dir():
        yield Entry(lambda: load_recording(file.path))
