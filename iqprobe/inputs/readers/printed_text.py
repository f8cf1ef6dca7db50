"""A printed SDK object or dict, an error line or a traceback, anywhere in a log."""

import re
from collections.abc import Iterator

from iqprobe.core.jsontext import parse_prefix
from iqprobe.inputs.printed.records import is_request
from iqprobe.inputs.printed.scan import entries_in
from iqprobe.inputs.readers.reader import Entry, InputFile

_JSON_START = re.compile(r'\s*(?=(?:\[\s*)?\{\s*")')


def entries(file: InputFile) -> Iterator[Entry]:
    if not _may_be_a_damaged_body(file):
        yield from entries_in(file.text)


def _may_be_a_damaged_body(file: InputFile) -> bool:
    """A sound part of a broken body must not pass for the reply."""
    if not (file.head.startswith((b"{", b"[")) and (start := _JSON_START.match(file.text))):
        return False
    try:
        first, end = parse_prefix(file.text, start.end())
    except ValueError:
        return True
    has_another = file.text[end:].lstrip(" ").startswith(("\n{", "\n\n{"))
    return not (is_request(first) or has_another) and '"choices"' in file.text[:end]
