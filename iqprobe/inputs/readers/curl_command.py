"""A curl command, and any output that was copied with it. It is never run, and only its body is used."""

import re
from collections.abc import Iterator
from itertools import pairwise

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.inputs.printed.records import Record, is_request
from iqprobe.inputs.printed.scan import entries_in, records_in_text
from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.inputs.shell_words import Command, read_command
from iqprobe.store.files import parse_typed
from iqprobe.store.masking import protect_headers

_FORM = "curl command"
_START = re.compile(r"^(?:[^\n]{0,80}?[$#%>❯] |[ \t]*)(curl(?:\.exe)?[ \t]+[-'\"^$\\`\w])", re.MULTILINE)
_DATA_OPTION = re.compile(r"--(?:data(?:-raw|-binary|-ascii)?|json)(?:=|$)|-[sSkLiNv]*d")


def entries(file: InputFile) -> Iterator[Entry]:
    starts = [match.start(1) for match in _START.finditer(file.text)]
    for start, end in pairwise([*starts, len(file.text)]):
        text = file.text[start:end]
        command = read_command(text)
        headers = (value.partition(":") for option, value in pairwise(command.words) if option in ("-H", "--header"))
        protect_headers((name.strip(), value.strip()) for name, _, value in headers)
        if (data := _data(command)) is None:
            continue
        try:
            request = _request(data, text)
        except CannotTest as error:
            yield Record(problem=error).entry(_FORM)._replace(has_reply=False)
        else:
            yield Record(request).entry(_FORM)
        yield from (entry for entry in entries_in(command.rest, _FORM, _FORM) if entry.has_reply)


def _data(command: Command) -> str | None:
    for word, following in pairwise([*command.words, ""]):
        if option := _DATA_OPTION.match(word):
            data = word[option.end() :] or following
            return command.here_document if command.here_document and not data.lstrip().startswith("{") else data
    return None


def _request(data: str, command_text: str) -> dict[str, object]:
    if data.startswith(("@", "$")):  # the command may be a stranger's, and could name any file
        raise BadInput(
            "the curl command takes its body from another file or a variable, which iqprobe does not read",
            "Give the file that holds the request in place of the command.",
        )
    try:
        request = parse_typed(data, "the curl command's body")
    except BadInput:
        # People paste JSON between single quotes without escaping the apostrophes in it.
        request = next((record.request for record in records_in_text(command_text.replace("'{", " {", 1))), None)
        if request is None:
            raise
    if not (is_request(request) or (isinstance(request, dict) and "input" in request)):
        raise BadInput("the curl command's body is not a chat request: it has no messages")
    return dict(request)
