"""What a browser's "Copy as PowerShell" gives. It is never run, and only its body is used."""

import re
from collections.abc import Iterator

from iqprobe.core.jsontext import json_or_none
from iqprobe.inputs.printed.records import Record, is_request
from iqprobe.inputs.readers.reader import Entry, InputFile

_BODY = re.compile(r'-Body (?:\(\[System\.Text\.Encoding\]::UTF8\.GetBytes\()?"((?:[^"`]++|`.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r"`(?P<quoted>.)|\$\(\[char\](?P<code>\d{1,5})\)", re.DOTALL)


def entries(file: InputFile) -> Iterator[Entry]:
    for quoted in _BODY.findall(file.text):
        body = _ESCAPE.sub(lambda escape: escape["quoted"] or chr(int(escape["code"])), quoted)
        # The round trip joins the two halves that an emoji is written as.
        request = json_or_none(body.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        if is_request(request):
            yield Record(request).entry("PowerShell command")
