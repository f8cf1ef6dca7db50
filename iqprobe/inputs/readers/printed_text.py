"""A printed SDK object or dict, an error line or a traceback, anywhere in a log."""

import re
from collections.abc import Iterator

from iqprobe.core.jsontext import parse_prefix
from iqprobe.inputs.printed.errors import gives_no_cause
from iqprobe.inputs.printed.known_errors import error_in_damaged_body, error_with_status_in, known_error_in
from iqprobe.inputs.printed.records import Record, is_request
from iqprobe.inputs.printed.scan import records_in_text
from iqprobe.inputs.readers.reader import Entry, InputFile

_JSON_START = re.compile(r'\s*(?=(?:\[\s*)?\{\s*")')


def entries(file: InputFile) -> Iterator[Entry]:
    for record in _records(file):
        yield record.entry("error message" if record.error else "printed object")


def _records(file: InputFile) -> list[Record]:
    if _may_be_a_damaged_body(file):
        error = error_in_damaged_body(file.text)
        return [error] if error else []
    records = records_in_text(file.text)
    replies = [record for record in records if record.has_reply]
    if not all(map(gives_no_cause, replies)):
        return records
    if error := known_error_in(file.text):
        return [*(record for record in records if not record.has_reply), error]
    if not replies and (error := error_with_status_in(file.text)):
        return [*records, error]
    return records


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
