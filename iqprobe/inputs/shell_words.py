"""Split one shell command into words, as bash or cmd would quote them. Nothing is expanded or run.

`shlex` knows neither $'...' nor here-documents, and can't say where the command ends.
"""

import re
from typing import NamedTuple

from iqprobe.inputs.printed.syntax import unescape

_PART = re.compile(
    r"""(?P<space>(?:[ \t]|[\\`][ \t]*\n)+) | \$'(?P<ansi>(?:[^'\\]++|\\.)*+)' | '(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\]++|\\.)*+)" | \\(?P<escaped>.) | (?P<plain>[^\s'"\\|;$`]+|[$`])""",
    re.DOTALL | re.VERBOSE,
)
_IN_DOUBLE_QUOTES = re.compile(r'\\(["\\$`])|\\\n')
_HERE_DOCUMENT = re.compile(
    r"""<<-?[ ]*(?P<quote>['"\\]?)(?P<name>\w+)['"]?[^\n]*\n(?P<text>.*?)\n[ \t]*(?P=name)\b""", re.DOTALL
)
_CMD_STYLE = re.compile(r"""[^\n']*\^["\n]""")
_CARET = re.compile(r"\^\n|\^(.)")


class Command(NamedTuple):
    words: list[str]
    here_document: str | None
    rest: str  # the text after the command


def read_command(text: str) -> Command:
    if _CMD_STYLE.match(text):
        text = _CARET.sub(lambda caret: caret[1] or "", text)
    words, position = [""], 0
    while part := _PART.match(text, position):
        if part["space"]:
            words.append("")
        else:
            words[-1] += _text_of(part)
        position = part.end()
    here = _HERE_DOCUMENT.match(text, text.find("<<", 0, position)) if "<<" in text[:position] else None
    if here is None:
        return Command(words, None, text[position:])
    return Command(words, _document_of(here), text[max(position, here.end()) :])


def here_document(script: str) -> str | None:
    """The one that the first line of the script opens."""
    here = _HERE_DOCUMENT.match(script, script.partition("\n")[0].find("<<"))
    return _document_of(here) if here else None


def assigned_value(name: str, script: str) -> str | None:
    """The last value that the script gives to a variable."""
    assignments = list(re.finditer(rf"^(?:export )?{re.escape(name)}=", script, re.MULTILINE))
    if not assignments:
        return None
    command = read_command(script[assignments[-1].end() :])
    return command.here_document or command.words[0]


def _document_of(here: re.Match[str]) -> str:
    return here["text"] if here["quote"] else re.sub(r"\\([\\$`])", r"\1", here["text"])


def _text_of(part: re.Match[str]) -> str:
    written = part[part.lastgroup or 0]
    if part.lastgroup == "ansi":
        return unescape(written)
    if part.lastgroup == "double":
        return _IN_DOUBLE_QUOTES.sub(lambda escape: escape[1] or "", written)
    return written
