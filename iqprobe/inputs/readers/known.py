"""The readers. To add a kind of file, write its module and list it here."""

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.readers import bare_body, curl_output, failure_file, recording_folder
from iqprobe.inputs.readers.reader import InputFile, Reader

# The first that recognises a file reads it. The last one recognises everything.
READERS: list[Reader] = [recording_folder, curl_output, failure_file, bare_body]


def reader_for(file: InputFile) -> Reader:
    return next(reader for reader in READERS if reader.recognises(file))


def only_exchange(file: InputFile) -> Exchange:
    entries = list(reader_for(file).entries(file))
    if len(entries) != 1:
        raise BadInput(f"{file.path} holds {len(entries)} exchanges", "Give a file that holds exactly one.")
    return entries[0].load()
