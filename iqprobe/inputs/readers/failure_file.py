"""A failure file, as iqprobe archived it or as someone typed it."""

import re
from collections.abc import Iterator

from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.failures import is_failure, read_failure

_FAILURE_KEY = re.compile(rb"""(?<!\\)["'](?:raw_output|tool_schema)["']\s*:""")


def recognises(file: InputFile) -> bool:
    """The keys are looked for first, since a response need not be JSON at all."""
    if not _FAILURE_KEY.search(file.data) or file.data.lstrip().startswith((b"data:", b"event:", b"HTTP/")):
        return False
    return is_failure(file.json)


def entries(file: InputFile) -> Iterator[Entry]:
    yield Entry(lambda: read_failure(file.json, file.path).exchange)
