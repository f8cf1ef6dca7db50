"""A response's body that is plainly one from its first bytes. This is the usual input, so it is not parsed here."""

import re
from collections.abc import Iterator

from iqprobe.core.exchange import BARE_BODY, Exchange
from iqprobe.inputs.readers.reader import Entry, InputFile

_STREAM_OR_PAGE = re.compile(rb"(?:data|event|retry)?:|id:.*\s+(?:data|event):|(?i:<\?xml|<!doctype|<html|<head|<body)")
# After any fields that hold no object comes one that only a reply has.
_REPLY = re.compile(
    rb"""\{ (?: \s*"\w+" \s*:\s* (?:"[^"]*"|[\w.]+) \s*, )*? \s*
    (?: "choices" | "type"\s*:\s*"message" | "object"\s*:\s*"response"
      | "created_at"\s*:\s*"[^"]*"\s*,\s*"message"\s*:\s*\{\s*"role" )""",
    re.VERBOSE,
)
# A body has no line end, so the shell's next prompt, or zsh's mark for a missing line end, is copied with it.
_PROMPT_AFTER_BODY = re.compile(rb"\s*(?:%|(?:\([\w.-]+\) )?\[?[\w.-]+@[^\n]{1,200}[$#%]|PS [^\n]{1,200}>)\s*")


def entries(file: InputFile) -> Iterator[Entry]:
    is_one_reply = _REPLY.match(file.head) and not _has_a_second_value(file.data)
    if is_one_reply or _STREAM_OR_PAGE.match(file.head):
        yield Entry(lambda: Exchange(_without_prompt(file.data)), BARE_BODY, has_request=False)


def _without_prompt(data: bytes) -> bytes:
    end = data.rfind(b"}") + 1
    return data[:end] if end and _PROMPT_AFTER_BODY.fullmatch(data, end) else data


def _has_a_second_value(data: bytes) -> bool:
    first = data.find(b"{")
    return any(data.find(line_end + b"{", first) >= 0 for line_end in (b"\n", b"\r"))
