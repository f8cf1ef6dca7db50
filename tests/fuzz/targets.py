"""What must hold for any bytes. Each target raises if it does not."""

import json
from contextlib import suppress
from pathlib import Path

import iqprobe
from iqprobe.core.errors import CannotTest
from iqprobe.core.jsontext import parse_json
from iqprobe.core.literal import LiteralError, read_pairs, read_whole
from iqprobe.dialects.shapes import write_call
from iqprobe.dialects.table import DIALECTS
from iqprobe.probes.replay import Replay
from iqprobe.report.excerpt import excerpt
from iqprobe.store.failures import failure_document, read_failure
from iqprobe.store.files import parse_typed
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, WEATHER, call, completion, encode, streamed

ARGUMENTS = {"city": '杭州 "x"\n', "days": 3, "more": {"list": [1.5, True, None]}}
CALLS = [write_call(row, "get_weather", ARGUMENTS) for row in DIALECTS.values()]
ITEM = {"type": "function_call", "call_id": "c", "name": "get_weather", "arguments": '{"city": "a"}'}
BLOCK = {"type": "tool_use", "id": "t", "name": "get_weather", "input": {}}
PART = {"functionCall": {"name": "get_weather", "args": {"city": "a"}}}
OLLAMA = {
    "message": {"content": "", "tool_calls": [{"function": {"name": "get_weather", "arguments": {}}}]},
    "done": True,
}
GEMINI = {"candidates": [{"content": {"parts": [{"text": "a"}, PART]}, "finishReason": "STOP"}]}


def events(*values):
    return b"".join(b"data: " + encode(value) + b"\n\n" for value in values)


BODIES = [
    *map(encode, (GOOD_CALL, BAD_CALL, completion(CALLS[0]), OLLAMA, GEMINI, [GEMINI], {"error": {"message": "a"}})),
    encode({"object": "response", "status": "completed", "output": [ITEM]}),
    encode({"type": "message", "content": [BLOCK], "stop_reason": "tool_use"}),
    streamed(completion("Hi", [call(), call("{'a': 1,}", id="b")], reasoning_content="Hm"), size=9),
    encode(OLLAMA | {"done": False}) + b"\n" + encode(OLLAMA) + b"\n",
    events(GEMINI, GEMINI),
    events(
        {"type": "response.output_item.added", "output_index": 0, "item": ITEM | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": ITEM["arguments"]},
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    ),
    events(
        {"type": "message_start", "message": {"type": "message", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": BLOCK},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": '{"a": 1}'}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ),
]


def well_formed(result):
    body = result.exchange.body
    json.dumps(result.to_dict(), allow_nan=False)
    if iqprobe.retry_message(result):
        assert result.exit_status == 1
    else:
        assert not (result.tested and result.lead and result.problems[0][0].layer == "model")
    for finding in result.findings:
        assert finding.span is None or 0 <= finding.span[0] <= finding.span[1] <= len(body)
        excerpt(body, finding, 80)


def response(data):
    well_formed(iqprobe.check(data, REQUEST, expect="call"))
    well_formed(iqprobe.check(data, status=400))
    with_itself = iqprobe.diff(data, data, values=True)
    assert not (with_itself.changes or with_itself.reasons) and with_itself.same == with_itself.tested
    json.dumps(iqprobe.diff(data, BODIES[0]).to_dict())


def text(data):
    output = data.decode("utf-8", "replace")
    well_formed(iqprobe.parse_text(output, [WEATHER]))
    well_formed(iqprobe.check(encode(completion(output))))


def literal(data):
    source = data.decode("utf-8", "replace")
    with suppress(CannotTest):
        read_pairs(source)
        well_formed(iqprobe.check(encode(completion(calls=[call(source)])), REQUEST))
        try:
            strict = parse_json(source)
        except ValueError:
            with suppress(LiteralError):
                assert read_whole(source).repairs
        else:
            parsed = read_whole(source)
            assert (parsed.value, parsed.repairs) == (strict, ())


def failure_file(data):
    with suppress(CannotTest):
        failure = read_failure(parse_typed(data.decode("utf-8", "replace"), "file"), Path("file"))
        Replay.of(failure)
        well_formed(iqprobe.check(failure.exchange.body, failure.exchange.request))


SEEDS = {
    response: BODIES,
    text: [f"<think>a</think>`b` {written}".encode() for written in CALLS],
    literal: [
        encode(ARGUMENTS),
        repr(ARGUMENTS).encode(),
        b'city="a, b", days=2',
        b"{a: '''\\x41''', /* b */ c: (1,),}",
    ],
    failure_file: [encode(failure_document(iqprobe.check(encode(BAD_CALL), REQUEST)))],
}
