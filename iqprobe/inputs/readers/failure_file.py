"""A failure file, as iqprobe archived it or as someone typed it."""

import re
from collections.abc import Iterator

from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.store.failures import is_failure, read_failure

_FAILURE_KEY = re.compile(rb"""(?<!\\)["'](?:raw_output|tool_schema)["']\s*:""")


def entries(file: InputFile) -> Iterator[Entry]:
    # The keys are looked for first, since a response need not be JSON at all.
    if file.head.startswith((b"{", b"/", b"#")) and _FAILURE_KEY.search(file.data) and is_failure(file.json):
        yield Entry(lambda: read_failure(file.json, file.path).exchange)
