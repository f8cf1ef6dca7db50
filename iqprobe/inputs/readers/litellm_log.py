"""LiteLLM's debug log. It prints each reply many times, so only what it sent and received is read."""

import re
from collections.abc import Iterator
from dataclasses import replace

from iqprobe.inputs.printed.records import Record
from iqprobe.inputs.printed.scan import records_in_text
from iqprobe.inputs.readers.reader import Entry, InputFile

_FORM = "LiteLLM debug log"
_SENT = re.compile(r"(?:POST )?Request Sent from LiteLLM:")
_BODY = re.compile(r"^-d '(\{.*\})'", re.MULTILINE)
_RESPONSE = re.compile(r"RAW RESPONSE:\n(.*?)(?:\n\n\n|\n+LiteLLM[ :]|\Z)", re.DOTALL)
# Older versions print each event of a stream under one or more of these.
_EVENTS = [
    re.compile(rf"{label}\s*(.*)") for label in ("PROCESSED (?:ASYNC )?CHUNK PRE CHUNK CREATOR:", "Raw OpenAI Chunk")
]


def entries(file: InputFile) -> Iterator[Entry]:
    sections = _SENT.split(file.text)
    for section in sections:
        body = _BODY.search(section)
        request = next((record.request for record in records_in_text(body[1] if body else "")), None)
        answer = _answer(section)
        if request or answer:
            yield replace(answer or Record(), request=request).entry(_FORM)


def _answer(section: str) -> Record | None:
    """The first that it printed, since later ones have been translated."""
    streams = ("\n".join(pattern.findall(section)) for pattern in _EVENTS)
    for printed in (*_RESPONSE.findall(section), *streams):
        if answers := [record for record in records_in_text(printed) if record.has_reply]:
            return answers[0]
    if not _BODY.search(section):
        return None
    return next((record for record in records_in_text(section) if record.error and record.status >= 400), None)
