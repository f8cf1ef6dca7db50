"""Long streams, output after the end marker, and streamed reasoning."""

import json

import pytest

from iqprobe import check
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import parse_json
from iqprobe.wire import events
from iqprobe.wire.protocols import CHAT, PROTOCOLS
from tests.support.bodies import REQUEST, call, chunk, completion, encode, sse
from tests.wire import replies as r
from tests.wire.replies import CALLS, NAMES, calls_of, codes, reply

TEXT = '渡轮 "leaves"\n' * 150
LONG_CALLS = [("get_weather", {"city": TEXT}), ("get_weather", {"city": TEXT, "days": "two"})]


def read_both_ways(body, monkeypatch):
    """The result with runs of deltas merged, which must be that of parsing every event."""
    assert len(body) > events.LONG_STREAM_BYTES
    merged = check(body, {"tools": REQUEST["tools"]})
    with monkeypatch.context() as patch:
        patch.setattr(events, "LONG_STREAM_BYTES", len(body) + 1)
        plain = check(body, {"tools": REQUEST["tools"]})
    assert (merged.to_dict(), merged.reply.document) == (plain.to_dict(), plain.reply.document)
    assert [finding.caret for finding in merged.findings] == [finding.caret for finding in plain.findings]
    return merged


@pytest.mark.parametrize("name", [name for name in NAMES if PROTOCOLS[name].delta_reader()])
def test_merging_deltas_changes_no_value_and_no_span(name, monkeypatch):
    body = reply(name, True, f"{TEXT}<|im_end|>{TEXT}", LONG_CALLS, TEXT)
    assert "SPECIAL_TOKEN_LEAK" in codes(read_both_ways(body, monkeypatch))
    origins = read_both_ways(body[: len(body) * 2 // 3], monkeypatch).reply.origins
    assert any(event.merged for fragments in origins.values() for _, event in fragments)


@pytest.mark.parametrize(
    "more",
    [
        lambda word, n: {"reasoning_content": word},
        lambda word, n: {"reasoning_content": word if n % 70 else "other"},
        lambda word, n: {"reasoning_details": [{"type": "reasoning.text", "text": word, "index": n // 90}]},
        lambda word, n: {
            "thinking_blocks": [{"type": "thinking", "thinking": word, "signature": None if n % 90 else "s"}]
        },
    ],
    ids=["two keys", "two texts", "details", "blocks"],
)
def test_reasoning_that_is_sent_under_several_keys_is_merged(more, monkeypatch):
    chunks = [chunk({"reasoning": f"w{n} "} | more(f"w{n} ", n)) for n in range(200)]
    origins = read_both_ways(sse(*chunks, chunk({"content": "Yes."}, "stop")), monkeypatch).reply.origins
    assert any(event.merged for fragments in origins.values() for _, event in fragments)


@pytest.mark.parametrize(
    "odd",
    [
        b"data: {broken}\n\n",
        b"data: [DONE]\n\n",
        sse(chunk({"content": "a"}), done=False).replace(b'"m"', b'"\xff"'),
        sse(chunk({"content": "a"}) | {"error": {"message": "Out of memory."}}, done=False),
        sse(chunk({"content": "a"}) | {"usage": {"prompt_tokens": 7}}, done=False),
        sse(chunk({"content": "a"}, "length"), done=False),
        sse(chunk({"content": "a", "reasoning": "Hm."}), done=False),
        sse(chunk({"content": "a", "tool_calls": [call() | {"index": 0}]}), done=False),
        sse(chunk({"content": "a", "reasoning_opaque": "sealed"}), done=False),
        sse(chunk({"content": "a", "annotations": [{"type": "url_citation"}]}), done=False),
        b"event: error\n" + sse(chunk({"content": "a"}), done=False),
    ],
    ids=range(11),
)
def test_an_odd_event_in_a_long_run_is_not_skipped(odd, monkeypatch):
    run = sse(*[chunk({"content": "word "})] * 100, done=False)
    read_both_ways(run + odd + run + sse(chunk({}, "stop")), monkeypatch)


def test_a_span_points_into_the_middle_of_a_long_run():
    words = [chunk({"content": "词 "})] * 100
    body = sse(*words, chunk({"content": "a<|im_end|>b"}), *words, chunk({}, "stop"))
    (finding,) = check(body).findings
    assert body[slice(*finding.span)] == b"<|im_end|>"


LATE_CALL = {
    "openai-chat": sse(chunk({"tool_calls": [call() | {"index": 0}]}), done=False),
    "openai-responses": r.named(*list(r.responses_events(r.responses(calls=CALLS)))[1:-1]),
    "anthropic": r.named(*list(r.anthropic_events(r.anthropic(calls=CALLS)))[1:-2]),
    "ollama": r.ndjson(*r.ollama_events(r.ollama(calls=CALLS))),
}


@pytest.mark.parametrize("name", LATE_CALL)
def test_a_call_after_the_end_marker_is_not_delivered(name):
    early = reply(name, True, "Looking.")
    result = check(early + LATE_CALL[name])
    assert (codes(result), result.text, result.calls) == (["STREAM_AFTER_DONE"], "Looking.", [])
    assert result.findings[0].span[0] >= len(early)


def test_a_call_whose_arguments_come_after_the_end_marker_is_not_delivered():
    opening, rest = call("") | {"index": 0}, {"index": 0, "function": {"arguments": '{"city": "Lund"}'}}
    result = check(sse(chunk({"tool_calls": [opening]}, "tool_calls")) + sse(chunk({"tool_calls": [rest]})))
    assert "STREAM_AFTER_DONE" in codes(result)
    assert result.calls == []


def test_late_usage_and_a_repeated_final_event_lose_nothing():
    result = check(sse(chunk({"content": "Hi"}, "stop")) + sse({"choices": [], "usage": {"prompt_tokens": 7}}))
    assert (codes(result), result.reply.prompt_tokens) == ([], 7)
    sent = list(r.responses_events(r.responses("Hi", CALLS)))
    result = check(r.named(*sent, sent[-1]))
    assert (codes(result), calls_of(result)) == ([], CALLS)


def echoed(body):
    return CHAT.echo(check(body).reply.document)


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning"])
@pytest.mark.parametrize("value", ["Hm.", "", None])
def test_reasoning_goes_back_under_its_own_key_even_if_empty(key, value):
    expected = {"role": "assistant", "content": "Hi", key: value}
    assert echoed(encode(completion("Hi", **{key: value}))) == expected
    assert echoed(sse(chunk({key: value}), chunk({"content": "Hi", key: None}, "stop"))) == expected


def test_empty_thinking_goes_back_to_ollama():
    ollama, body = PROTOCOLS["ollama"], r.ollama("Hi")
    body["message"]["thinking"] = ""
    assert ollama.build({"messages": [ollama.echo(body)]})["messages"] == [body["message"]]


def thinking(text, signature="", **more):
    return {"type": "thinking", "thinking": text, "signature": signature, **more}


REDACTED = {"type": "redacted_thinking", "data": "sealed"}


@pytest.mark.parametrize(
    ("fragments", "blocks"),
    [
        (
            [thinking("H", index=0), thinking("So.", "t", index=1), thinking("m.", "s", index=0)],
            [thinking("Hm.", "s", index=0), thinking("So.", "t", index=1)],
        ),
        (
            [thinking("H"), thinking("m."), thinking("", "s"), REDACTED, thinking("So."), thinking("", "t")],
            [thinking("Hm.", "s"), REDACTED, thinking("So.", "t")],
        ),
        ([thinking("H"), thinking("m."), thinking("Hm.", "s")], [thinking("Hm.", "s")]),
    ],
)
def test_fragments_of_thinking_blocks_go_back_as_whole_blocks(fragments, blocks):
    body = sse(*(chunk({"thinking_blocks": [fragment]}) for fragment in fragments), chunk({"content": "Hi"}, "stop"))
    assert echoed(body)["thinking_blocks"] == blocks


def test_brackets_in_strings_neither_add_nor_hide_nesting():
    assert parse_json(json.dumps(["[{" * 300, "\\", '"['])) == ["[{" * 300, "\\", '"[']
    assert parse_json('["]\\"",' * 200 + '"["' + "]" * 200)
    with pytest.raises(OverLimit):
        parse_json('["]\\"",' * 201 + "1" + "]" * 201)


@pytest.mark.parametrize(
    "body",
    [
        {"choices": None, "base_resp": {"status_code": 1002, "status_msg": "No."}},
        {"code": 20015, "message": "No."},
        {"error_code": 17, "error_msg": "No."},
        {"success": False, "msg": "No."},
        {"detail": "No."},
        {"errors": [{"message": "No."}], "result": None},
        {"Message": "No."},
    ],
)
def test_a_providers_own_form_of_error_is_read_under_a_good_status(body):
    assert check(encode(body)).reply.error == "No."


def test_a_code_of_success_is_no_error():
    assert check(encode(completion("Hi") | {"base_resp": {"status_code": 0, "status_msg": ""}})).ok
    assert "ENVELOPE_WRAPPED" in codes(check(encode({"code": 200, "msg": "ok", "data": completion("Hi")})))
