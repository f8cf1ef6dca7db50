"""What must hold for any input."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iqprobe import check, diff
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import event_parser, parse_json
from iqprobe.wire.protocols import PROTOCOLS, protocol_of_request
from tests.support.bodies import encode, sse
from tests.support.server import Raw
from tests.wire import replies as r
from tests.wire.replies import CALLS, MODES, NAMES, calls_of, codes, reply, request
from tests.wire.test_requests import PAYLOAD

TURN = ("好。", [*CALLS, ("now", {})], "Hm.")
STREAMS = {name: reply(name, True, *TURN) for name in NAMES}
STREAMS["gemini array"] = encode(list(r.gemini_events(r.gemini(*TURN))))
WORDS = ["", "type", "error", "tool_use", "function_call", "function", "tool", "assistant", "text", "{", "\ud800"]
KEYS = [*WORDS, "index", "name", "id", "content", "parts", "choices", "functionCall", "tool_calls", "message", "role"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.just(1.5) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_cut_at_any_byte_yields_no_other_call_and_no_false_pass(name):
    body = STREAMS[name]
    whole = calls_of(check(body))
    assert whole == TURN[1]
    for size in range(len(body)):
        result = check(body[:size])
        assert calls_of(result) == whole[: len(result.calls)], size
        assert not result.ok or calls_of(result) == whole, size
    assert codes(check(body[: len(body) // 2])) == ["STREAM_TRUNCATED"]


@pytest.mark.parametrize("name", NAMES)
def test_a_stream_reads_the_same_however_it_is_split(name, cli, fake):
    body = reply(name, True, "好。", CALLS).replace(b"\n", b"\r\n")

    def dribble(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
        for start in range(len(body)):
            connection.sendall(b"1\r\n%s\r\n" % body[start : start + 1])
        connection.sendall(b"0\r\n\r\n")

    done = cli(
        "tool-probe", "--base-url", fake(Raw(dribble)).root, "--model", "m", "--protocol", name, "--stream", "--json"
    )
    assert (done.codes, done.json["text"], done.json["calls"]) == ([], "好。", check(body).to_dict()["calls"])


def places(value):
    if not isinstance(value, list | dict):
        return
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        yield from places(value[key])


def mutated(value, data):
    holder = [copy.deepcopy(value)]
    for _ in range(data.draw(st.integers(1, 3))):
        found = list(places(holder))
        parent, key = found[data.draw(st.integers(0, len(found) - 1))]
        if parent is not holder and data.draw(st.integers(0, 3)) == 0:
            del parent[key]
        else:
            parent[key] = data.draw(VALUES)
    return holder[0]


def survives(body, sent=None, status=200):
    result = check(body, sent, status=status, expect="call")
    json.dumps(result.to_dict())
    assert all(0 <= f.span[0] <= f.span[1] <= len(body) for f in result.findings if f.span)
    for other in (body, STREAMS["anthropic"], encode(r.chat(*TURN))):
        json.dumps(diff(body, other, values=True).to_dict())
    if result.protocol and isinstance(result.reply.document, dict):
        assert PROTOCOLS[result.protocol].echo(result.reply.document)["role"] == "assistant"


@pytest.mark.parametrize(("name", "stream"), MODES)
@settings(max_examples=150)
@given(data=st.data())
def test_no_mutation_of_a_reply_raises(name, stream, data):
    if stream:
        lines = (line.removeprefix(b"data: ") for line in STREAMS[name].split(b"\n"))
        events = mutated([json.loads(line) for line in lines if line.startswith(b"{")], data)
        body = b"".join(b"data: %s\n\n" % json.dumps(e).encode() for e in (events if isinstance(events, list) else []))
    else:
        body = json.dumps(mutated(r.WHOLE[name](*TURN), data)).encode()
    survives(body, request(name, stream))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=200)
@given(data=st.data())
def test_no_mutation_of_a_request_raises(name, data):
    sent = mutated(PROTOCOLS[name].build(PAYLOAD), data)
    survives(reply(name, False, *TURN), sent)
    survives(b'{"error": "tools[0].function_declarations[1]: content, role, json"}', sent, 400)
    if isinstance(sent, dict):
        json.dumps([PROTOCOLS[name].to_chat(sent), protocol_of_request(sent).to_chat(sent)])
    payload = mutated(PAYLOAD, data)
    if isinstance(payload, dict):
        survives(reply(name, False, *TURN), PROTOCOLS[name].build(payload))


@settings(max_examples=400)
@given(st.sampled_from(list(STREAMS.values())), st.integers(0, 3000), st.integers(0, 3000), st.binary(max_size=8))
def test_no_damage_to_the_bytes_raises(body, start, size, junk):
    survives(body[:start] + junk + body[start + size :])


@pytest.mark.parametrize("shape", [b"%s", sse().replace(b"[DONE]", b"%s"), b'[{"candidates": %s}]'])
def test_deep_nesting_is_refused_not_raised(shape):
    body = shape % (b"[" * 5000 + b"]" * 5000)
    assert codes(check(body)) == [OverLimit.code]
    assert not diff(body, body).same_parser


def outcome(parse, data):
    try:
        return repr(parse(data))
    except (ValueError, OverLimit) as error:
        return isinstance(error, OverLimit)


@pytest.mark.parametrize(
    "data",
    [
        *(b"[1e999]", b"[NaN]", b"[-0.0, 1E2]", b"1" * 30, b"1" * 5000, b'{"a": 1, "a": 2}', b" {} ", b"{}{}", b""),
        *(b'"\\ud800"', b'"\xed\xa0\x80"', b'"\xff"', b'"\x01"', b"\xef\xbb\xbf{}"),
        *(b"[" * depth + b"]" * depth for depth in (200, 202, 100_000)),
    ],
    ids=lambda data: f"{data[:12]}-{len(data)}",
)
def test_an_event_is_read_as_strictly_as_a_body(data):
    assert outcome(event_parser(), data) == outcome(lambda data: parse_json(data.decode()), data)
