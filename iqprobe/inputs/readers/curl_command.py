"""A curl command, and any output that was copied with it. It is never run, and only its body is used."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.inputs.printed.records import Record, is_request
from iqprobe.inputs.printed.scan import entries_in, records_in_text
from iqprobe.inputs.readers.reader import Entry, InputFile
from iqprobe.inputs.shell_words import Command, assigned_value, here_document, read_command
from iqprobe.store.files import STDIN, parse_typed, read_json
from iqprobe.store.masking import protect_headers

_FORM = "curl command"
_START = re.compile(
    r"^(?:[^\n]{0,80}?[$#%>❯] |[ \t]*)(?:time |sudo )?(curl(?:\.exe)?[ \t]+[-'\"^$\\`\w])", re.MULTILINE
)
_HEADER_OF_OPTION = {"-b": "cookie", "--cookie": "cookie", "--oauth2-bearer": "api-key"}
_DATA_OPTION = re.compile(r"--(?:data(?:-raw|-binary|-ascii)?|json)(?:=|$)|-[sSkLiNv]*d")


def entries(file: InputFile) -> Iterator[Entry]:
    starts = [match.start(1) for match in _START.finditer(file.text)]
    for start, end in pairwise([*starts, len(file.text)]):
        text = file.text[start:end]
        command = read_command(text)
        protect_headers(_headers(command))
        if (data := _data(command)) is None:
            continue
        try:
            request = _request(_written_earlier(data, file.text[:start]) or data, text, file.path)
        except CannotTest as error:
            yield Record(problem=error).entry(_FORM)._replace(has_reply=False)
        else:
            yield Record(request).entry(_FORM)
        yield from (entry for entry in entries_in(command.rest, _FORM) if entry.has_reply)


def _headers(command: Command) -> Iterator[tuple[str, str]]:
    for option, value in pairwise(command.words):
        name, _, rest = value.partition(":")
        if option in ("-H", "--header"):
            yield name.strip(), rest.strip()
        elif option in ("-u", "--user"):
            yield "api-key", rest or name
        elif option in _HEADER_OF_OPTION:
            yield _HEADER_OF_OPTION[option], value


def _data(command: Command) -> str | None:
    for word, following in pairwise([*command.words, ""]):
        if option := _DATA_OPTION.match(word):
            data = word[option.end() :] or following
            return command.here_document if command.here_document and not data.lstrip().startswith("{") else data
    return None


def _written_earlier(data: str, script: str) -> str | None:
    """What the script itself puts in the file or the variable that `data` names."""
    if data.startswith("@"):
        writes = re.findall(rf"^.*> ?{re.escape(data[1:])}(?!\S)", script, re.MULTILINE)
        return here_document(script[script.rindex(writes[-1]) :]) if writes else None
    return assigned_value(data.strip("${}"), script) if data.startswith("$") else None


def _request_beside(name: str, script: Path) -> dict[str, object] | None:
    """The command may be a stranger's, so the file must be in the same folder, and must hold a chat request."""
    path = script.parent / name
    if script == STDIN or path.parent != script.parent:
        return None
    try:
        request = read_json(path) if path.is_file() and not path.is_symlink() else None
    except (CannotTest, OSError):
        return None
    return request if is_request(request) else None


def _request(data: str, command_text: str, script: Path) -> dict[str, object]:
    if data.startswith("@") and (beside := _request_beside(data[1:], script)):
        return beside
    if data.startswith(("@", "$")):
        raise BadInput(
            "the curl command takes its body from a variable, or from a file that is not a request in the same folder",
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
