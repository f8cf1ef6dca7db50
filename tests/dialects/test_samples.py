"""Each row of the table against a sample that iqprobe did not write."""

import re

import pytest

from iqprobe.dialects.forms import is_literal, tokens
from iqprobe.dialects.index import Index
from iqprobe.dialects.pieces import Mark
from iqprobe.dialects.scan import read_text
from iqprobe.dialects.table import DIALECTS
from iqprobe.schemas.tools import read_tools
from tests.dialects.samples import OTHER_SPELLINGS, SAMPLES

SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}, "nights": {"type": "integer"}}}
TOOLS = {tool.name: tool for tool in read_tools([{"name": "book", "parameters": SCHEMA}])}


def reads(row, sample):
    """The row reads the whole call, with no repair, and no marker is left over as prose or as a stray token."""
    reading = read_text(sample, TOOLS)
    calls = [(call.row, call.name, call.args, call.repairs) for call in reading.calls]
    left_over = {sample[piece.start : piece.end] for piece in reading.pieces if isinstance(piece, Mark)}
    expected = [(row, "book", {"room": "Attic", "nights": 2}, [])]
    return calls == expected and not reading.prose and left_over <= set(row.tokens)


def fits_its_sample(row):
    """Another spelling of the row may read the sample, so the markers that are written are looked for too."""
    sample = SAMPLES[row.name]
    markers = [token for form in (row.call, row.section, row.argument) for token in tokens(form) if is_literal(token)]
    pieces = [piece for marker in markers for piece in re.split(r"\{(?:body|calls|value)\}", marker)]
    return reads(row, sample) and all(piece in sample for piece in pieces)


def with_a_wrong_marker(row):
    """A copy of the row for each word of its markers, with that word misspelled."""
    for field in ("call", "section", "argument", "string_delimiter"):
        form = getattr(row, field)
        for word in re.finditer(r"(?<![{\w])[A-Za-z]\w*", form):  # not a placeholder
            yield row._replace(**{field: form[: word.end()] + "x" + form[word.end() :]})


def test_every_row_has_a_sample():
    assert SAMPLES.keys() == DIALECTS.keys()


@pytest.mark.parametrize("row", DIALECTS.values(), ids=DIALECTS)
def test_a_row_reads_its_sample(row):
    assert fits_its_sample(row)


@pytest.mark.parametrize(("name", "sample"), OTHER_SPELLINGS)
def test_a_row_reads_its_other_spellings(name, sample):
    assert reads(DIALECTS[name], sample)


@pytest.mark.parametrize("row", DIALECTS.values(), ids=DIALECTS)
def test_the_sample_catches_any_misspelled_marker(row, monkeypatch):
    missed = []
    for wrong in with_a_wrong_marker(row):
        index = Index(tuple((DIALECTS | {row.name: wrong}).values()))
        monkeypatch.setattr("iqprobe.dialects.scan.index_for", lambda own_rows, index=index: index)
        if fits_its_sample(wrong):
            missed.append(wrong)
    assert missed == []
