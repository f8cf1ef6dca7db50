"""The readers. To add a kind of file, write its module and list it here."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import chain

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import BARE_BODY, Exchange
from iqprobe.inputs.readers.reader import Entry, InputFile, Reader
from iqprobe.store.files import STDIN

# The first that finds anything reads the file. Each is imported in its turn, so a plain body waits for no other.
WHOLE_FILE_READERS = ("recording_folder", "curl_output", "plain_body", "har", "failure_file", "vcr", "json_values")
# These search free text, so a Markdown file's code blocks are tried before them.
TEXT_READERS = ("litellm_log", "curl_command", "powershell_command", "printed_text")


def entries_of(file: InputFile) -> Iterator[Entry]:
    """A file in no other form is taken for a response's body."""
    if entries := _read(file, WHOLE_FILE_READERS) or _in_free_text(file):
        return _paired(entries)
    if file.path == STDIN and not file.data:
        raise BadInput("no input: stdin is empty", "Name a file, a folder or a run, or pipe a body in.")
    return iter([Entry(lambda: Exchange(file.data), BARE_BODY)])


def _read(file: InputFile, names: Iterable[str]) -> Iterator[Entry] | None:
    for name in names:
        reader: Reader = import_module(f"{__package__}.{name}")
        entries = reader.entries(file)
        if first := next(entries, None):
            return chain([first], entries)
    return None


def _in_free_text(file: InputFile) -> Iterable[Entry] | None:
    from iqprobe.inputs.printed.credentials import protect_printed_headers

    protect_printed_headers(file.text)
    return _in_code_blocks(file) or _read(file, TEXT_READERS)


def _in_code_blocks(file: InputFile) -> list[Entry]:
    from iqprobe.inputs.pasted import fenced_blocks

    entries: list[Entry] = []
    for number, block in enumerate(fenced_blocks(file.text), 1):
        for entry in _read(InputFile(file.path, block), (*WHOLE_FILE_READERS, *TEXT_READERS)) or ():
            origin = entry.origin or BARE_BODY
            entries.append(entry._replace(origin=origin._replace(place=f"code block {number}")))
    return entries


def _paired(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A request that has no reply is joined with a reply that follows it and has no request."""
    asked: Entry | None = None
    for entry in entries:
        if asked and entry.has_reply and not entry.has_request:
            entry = entry._replace(load=partial(_answered, asked, entry), has_request=True)
        elif asked:
            yield asked
        asked = None if entry.has_reply else entry
        if entry.has_reply:
            yield entry
    if asked:
        yield asked


def _answered(asked: Entry, answer: Entry) -> Exchange:
    exchange = answer.load()
    with suppress(CannotTest):  # the reply can still be judged alone
        exchange.request, exchange.request_as_sent = asked.load().request, False
    return exchange
