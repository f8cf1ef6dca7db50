"""A printed SDK object or dict, an error line or a traceback, anywhere in a log."""

import re
from collections.abc import Iterator

from iqprobe.core.jsontext import parse_prefix
from iqprobe.inputs.printed.known_errors import known_error_in
from iqprobe.inputs.printed.records import is_request
from iqprobe.inputs.printed.scan import entries_in
from iqprobe.inputs.readers.reader import Entry, InputFile

_JSON_START = re.compile(r'\s*(?=(?:\[\s*)?\{\s*")')


def entries(file: InputFile) -> Iterator[Entry]:
    if _may_be_a_damaged_body(file):
        return
    found = list(entries_in(file.text))
    yield from found
    if not any(entry.has_reply for entry in found) and (error := known_error_in(file.text)):
        yield error.entry("error message")


def _may_be_a_damaged_body(file: InputFile) -> bool:
    """A sound part of a broken body must not pass for the reply."""
    if not (_JSON_START.match(file.head.decode(errors="replace")) and (start := _JSON_START.match(file.text))):
        return False
    try:
        first, end = parse_prefix(file.text, start.end())
    except ValueError:
        return True
    has_another = file.text[end:].lstrip(" ").startswith(("\n{", "\n\n{"))
    return not (is_request(first) or has_another) and '"choices"' in file.text[:end]
