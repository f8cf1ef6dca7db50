"""A new kind of input file needs only a reader and a place in the list."""

import json
from functools import partial
from pathlib import Path

import pytest

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.payload import load_payload
from iqprobe.inputs.readers import known
from iqprobe.inputs.readers.reader import Entry
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, completion, encode


class PairLog:
    """A made-up format: after a heading, each line holds a request and its response."""

    def recognises(self, file):
        return file.path.suffix == ".pairs"

    def entries(self, file):
        for number, line in enumerate(file.data.splitlines()[1:], 2):
            yield Entry(partial(self.read, line), str(number))

    def read(self, line):
        if not line.startswith(b"["):
            raise BadInput("the line is damaged")
        request, response = json.loads(line)
        return Exchange(encode(response), request)


@pytest.fixture
def log(save, monkeypatch):
    monkeypatch.setattr(known, "READERS", [PairLog(), *known.READERS])
    return lambda *lines: save("a.pairs", b"\n".join([b"pairs", *lines]))


def test_each_exchange_in_a_file_gets_a_result(cli, log):
    done = cli("parse-check", log(encode([REQUEST, GOOD_CALL]), b"?", encode([REQUEST, BAD_CALL])), "--json")
    verdicts = [(line["source"], line["tested"], line["ok"]) for line in done.lines]
    assert verdicts == [("a.pairs:2", True, True), ("a.pairs:3", False, False), ("a.pairs:4", True, False)]


def test_a_file_with_no_exchange_is_no_pass(cli, log):
    assert cli("parse-check", log(), "--json").codes == ["BAD_INPUT"]


def test_a_file_with_one_exchange_is_a_payload_too(log):
    pair = encode([REQUEST, GOOD_CALL])
    assert load_payload(Path(log(pair))).request == REQUEST
    with pytest.raises(BadInput, match="2 exchanges"):
        load_payload(Path(log(pair, pair)))


@pytest.mark.parametrize("as_text", [False, True])
def test_the_true_bytes_are_judged_and_masked_only_when_shown(cli, save, monkeypatch, as_text):
    key = "sk-madeup-5c4b3a29187f6e5d4c3b"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    schema = {"type": "object", "properties": {"key": {"type": "string", "pattern": "^sk-[a-z0-9-]+$"}}}
    tools = save("tools.json", [{"type": "function", "function": {"name": "log_in", "parameters": schema}}])
    if as_text:
        words = [
            save("out.txt", f'<tool_call>{{"name": "log_in", "arguments": {{"key": "{key}"}}}}</tool_call>'),
            "--text",
        ]
    else:
        call = {"id": "c1", "type": "function", "function": {"name": "log_in", "arguments": json.dumps({"key": key})}}
        words = [save("reply.json", completion(finish="tool_calls", tool_calls=[call]))]
    done = cli("parse-check", *words, "--request", tools)
    assert done.status == 0 and "log_in" in done.out and key not in done.out
