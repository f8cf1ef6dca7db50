"""Replies in the five protocols, and what working providers do to them."""

import json

import pytest

from iqprobe import check
from tests.support.bodies import REQUEST, WEATHER, call, chunk, completion, encode, sse, streamed
from tests.wire import replies as r
from tests.wire.replies import CALLS, MODES, calls_of, codes, named, reply, request

CITY = '{"city": "杭州"}'
ONE = [("get_weather", {"city": "杭州"})]
STREAM = REQUEST | {"stream": True}


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_a_turn_reads_the_same_in_every_protocol(protocol, stream):
    result = check(reply(protocol, stream, "我来查\u2028一下。", CALLS, "Two cities."), request(protocol, stream))
    assert (result.protocol, result.stream, codes(result)) == (protocol, stream, [])
    assert (result.text, result.reasoning, calls_of(result)) == ("我来查\u2028一下。", "Two cities.", CALLS)
    assert (result.reply.prompt_tokens, result.reply.completion_tokens) == (20, 5)


def fragment(index=0, name=None, arguments=None, **fields):
    function = {key: value for key, value in (("name", name), ("arguments", arguments)) if value is not None}
    return {"index": index, **fields, "function": function}


def deltas(*fragments, finish="tool_calls", done=True):
    return sse(*(chunk({"tool_calls": [each]}) for each in fragments), chunk({}, finish), done=done)


OPEN = fragment(0, "get_weather", "", id="a1", type="function")
WHOLE = fragment(0, "get_weather", CITY, id="a1", type="function")
GOOD = streamed(completion(calls=[call()]))
FINISH = chunk({}, "tool_calls")
SILENT_CHAT_STREAMS = {
    "CRLF": GOOD.replace(b"\n", b"\r\n"),
    "CR": GOOD.replace(b"\n", b"\r"),
    "no space": GOOD.replace(b"data: ", b"data:"),
    "BOM and comments": b"\xef\xbb\xbf: wait\n\n" + GOOD.replace(b"\n\n", b"\n\n: still here\n\n"),
    "id and retry lines": b"retry: 50\n" + GOOD.replace(b"data: ", b"id: 7\ndata: "),
    "an event over several lines": GOOD.replace(b', "choices"', b',\ndata: "choices"'),
    "no last blank line": GOOD.rstrip(),
    "an empty data line": b"data:\n\n" + GOOD,
    "empty choices": sse({"choices": [], "object": ""}, done=False) + GOOD + sse({"choices": []}, done=False),
    "a call in the finish chunk": sse(chunk({"tool_calls": [WHOLE]}, "tool_calls")),
    "a repeated finish": sse(chunk({"tool_calls": [WHOLE]}), FINISH, FINISH, chunk({}, "stop")),
    "null and blank later": deltas(OPEN, fragment(0, "", CITY[:4], id=None), fragment(0, None, CITY[4:], id="")),
    "null tool_calls": sse(chunk({"tool_calls": None, "role": "assistant"}), chunk({"tool_calls": []}), done=False)
    + GOOD,
    "a function_call stub": sse(chunk({"function_call": {"name": "", "arguments": ""}}), done=False) + GOOD,
}


@pytest.mark.parametrize("name", SILENT_CHAT_STREAMS)
def test_legal_chat_streams_pass_in_silence(name):
    result = check(SILENT_CHAT_STREAMS[name], STREAM)
    assert (codes(result), calls_of(result)) == ([], ONE)


def test_interleaved_calls_and_identical_fragments():
    second = fragment(1, "get_weather", '{"city": "', id="a2", type="function")
    ha = fragment(1, None, "ha")
    body = deltas(OPEN, second, ha, fragment(0, None, CITY), ha, fragment(1, None, '"}'))
    result = check(body, STREAM)
    assert (codes(result), calls_of(result)) == ([], [*ONE, ("get_weather", {"city": "haha"})])


def test_only_deltas_count_where_a_message_stands_beside_them():
    chunks = [chunk({"content": "a [DONE]"}), chunk({"content": 2}), chunk({}, "stop"), chunk({"content": "!"})]
    for each in chunks:
        each["choices"][0]["message"] = {"content": "everything so far"}
    assert check(sse(*chunks)).text == "a [DONE]2!"


LUND = '{"city": "Lund"}'
TWO = [*ONE, ("get_weather", {"city": "Lund"})]
FAULTY_CHAT_STREAMS = [
    ("DELTA_INDEX_MISSING", False, deltas(call(id="a"), call("", id="b"), {"function": {"arguments": LUND}}), TWO),
    ("DELTA_INDEX_REUSED", False, deltas(WHOLE, fragment(0, "get_weather", LUND, id="a2", type="function")), TWO),
    ("DELTA_INDEX_GAP", False, deltas(WHOLE | {"index": -1}), ONE),
    ("DELTA_INDEX_GAP", False, deltas(WHOLE, fragment(2, "get_weather", LUND, id="a2", type="function")), TWO),
    ("DELTA_NAME_REPEATED", False, deltas(OPEN, fragment(0, "get_weather", CITY)), ONE),
    ("DELTA_ID_REPEATED", True, deltas(OPEN, fragment(0, None, CITY, id="other")), ONE),
    ("DELTA_ARGS_CUMULATIVE", False, deltas(OPEN, *(fragment(0, None, CITY[:n]) for n in (3, 8, 99))), ONE),
    ("DELTA_ARGS_CUMULATIVE", False, deltas(OPEN, *(fragment(0, None, s) for s in (CITY[:5], CITY[5:], CITY))), ONE),
    ("CALL_TYPE_MISSING", True, deltas(fragment(0, "get_weather", CITY, id="a1")), ONE),
    ("CALL_TYPE_MISSING", False, deltas(OPEN, fragment(0, None, CITY, type=None)), ONE),
    ("CALL_ID_MISSING", False, deltas(WHOLE | {"id": ""}), ONE),
    ("CALL_NAME_MISSING", False, deltas(fragment(0, None, CITY, id="a1", type="function")), []),
    ("FINISH_NOT_TOOL_CALLS", True, deltas(WHOLE, finish="stop"), ONE),
    ("FINISH_REASON_INVALID", True, deltas(WHOLE, finish=None), ONE),
    ("FINISH_REASON_INVALID", True, deltas(WHOLE, finish="done"), ONE),
    ("STREAM_NO_DONE", True, deltas(WHOLE, done=False), ONE),
    ("SSE_MALFORMED", False, GOOD.replace(b"\n\n", b"\n"), ONE),
    ("SSE_MALFORMED", False, b"data: busy\n\n" + GOOD, ONE),
    ("SSE_MALFORMED", False, sse(chunk({"tool_calls": [WHOLE]}), done=False) + b"data: {oops\n\n" + sse(FINISH), ONE),
    ("SSE_MALFORMED", False, GOOD.replace("杭".encode(), b'"'), []),
    ("NO_MESSAGE_PATH", False, sse(), []),
    ("ERROR_IN_BODY", False, sse(chunk({"tool_calls": [OPEN]}), {"error": {"message": "worker lost"}}), []),
    ("ERROR_IN_BODY", False, b"event: error\ndata: worker lost\n\n", []),
    ("ERROR_IN_BODY", False, sse(chunk({}, "error")), []),
    ("ENVELOPE_WRAPPED", False, sse({"data": chunk({"tool_calls": [WHOLE]})}, {"data": FINISH}), ONE),
]


@pytest.mark.parametrize(("code", "ok", "body", "calls"), FAULTY_CHAT_STREAMS, ids=[r[0] for r in FAULTY_CHAT_STREAMS])
def test_each_fault_of_a_chat_stream_is_named_alone_and_placed(code, ok, body, calls):
    result = check(body, STREAM)
    assert (codes(result), result.ok, calls_of(result)) == ([code], ok, calls)
    assert result.findings[0].span


@pytest.mark.parametrize("stream", [False, True])
def test_a_legacy_function_call(stream):
    function = {"name": "get_weather", "arguments": CITY}
    whole = encode(completion(finish="function_call", function_call=function))
    result = check(sse(chunk({"function_call": function}), chunk({}, "function_call")) if stream else whole)
    assert (codes(result), calls_of(result)) == ([], ONE)


def test_a_fault_in_any_choice_is_found_and_the_first_gives_the_calls():
    body = completion(calls=[call()])
    body["choices"] += completion(calls=[call("city=Lund")])["choices"]
    result = check(encode(body), REQUEST)
    assert calls_of(result) == ONE
    assert [finding.path for finding in result.findings] == ["choices[1].message.tool_calls[0].function.arguments"]

    body = r.gemini("Fine.")
    body["candidates"] += r.gemini(calls=[("get_time", {})])["candidates"]
    result = check(encode(body), request("gemini"))
    assert (result.text, result.calls, codes(result)) == ("Fine.", [], ["UNKNOWN_TOOL"])


REFUSAL = {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
NOT_TEXT = {
    "chat refusal": completion(refusal="No."),
    "chat audio": completion(audio={"id": "a", "data": "AAAA"}),
    "chat image": completion([{"type": "image_url", "image_url": {"url": "data:,"}}]),
    "responses refusal": r.responses(more=[REFUSAL]),
    **{
        kind: r.responses(more=[{"type": kind, "id": "x", "call_id": "c"}])
        for kind in (
            *("web_search_call", "image_generation_call", "computer_call", "shell_call"),
            *("mcp_approval_request", "compaction"),
        )
    },
    "queued": r.responses(status="queued"),
    "anthropic refusal": r.anthropic(stop_reason="refusal"),
    "pause_turn": r.anthropic(more=[{"type": "server_tool_use", "id": "s", "input": {}}], stop_reason="pause_turn"),
    "anthropic compaction": r.anthropic(more=[{"type": "compaction", "content": "So far."}], stop_reason="compaction"),
    "gemini image": r.gemini(more=[{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]),
    "gemini code": r.gemini(more=[{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}]),
    "ollama load": r.ollama(done_reason="load"),
}


@pytest.mark.parametrize("name", NOT_TEXT)
def test_output_that_is_neither_text_nor_a_function_call_passes(name):
    result = check(encode(NOT_TEXT[name]), {"tools": [WEATHER], "tool_choice": "required"})
    assert (codes(result), result.calls) == ([], [])


def test_a_queued_reply_meets_no_expectation_and_fails_none():
    result = check(encode(r.responses(status="queued")), expect="call")
    assert (codes(result), result.tested) == (["REPLY_PENDING"], False)


def without(events, *keys):
    return [{key: value for key, value in event.items() if key not in keys} for event in events]


TURN = ("Looking.", CALLS, "Hm.")
RESPONSES = list(r.responses_events(r.responses(*TURN)))
ANTHROPIC = list(r.anthropic_events(r.anthropic(*TURN)))
GEMINI = list(r.gemini_events(r.gemini(*TURN)))
HABITS = {
    "no event lines, and [DONE]": b": hi\n\n" + sse(*RESPONSES),
    "keepalive": named(RESPONSES[0], {"type": "keepalive"}, *RESPONSES[1:]),
    "pings and padding": named({"type": "ping"}, *ANTHROPIC).replace(b"}\n\n", b"   }\n\n") + sse(),
    "a JSON array": json.dumps(GEMINI, indent=2).encode(),
    "CRLF, and the finish twice": sse(*GEMINI, GEMINI[-1], done=False).replace(b"\n", b"\r\n"),
    "a numbered finish": encode(r.gemini(*TURN, finish=1)),
    "space before the JSON": b"\n   \n" + encode(r.chat(*TURN)),
    "an old Ollama": encode(without([r.ollama(*TURN)], "done_reason")[0]),
}


@pytest.mark.parametrize("name", HABITS)
def test_habits_of_working_providers(name):
    result = check(HABITS[name])
    assert (codes(result), result.text, calls_of(result)) == ([], "Looking.", CALLS)


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_a_call_without_arguments(protocol, stream):
    tools = [{"type": "function", "function": {"name": "now"}}]
    result = check(reply(protocol, stream, calls=[("now", {})]), request(protocol, stream, tools=tools))
    assert (codes(result), calls_of(result)) == ([], [("now", {})])


def test_one_line_from_ollama_is_a_whole_stream_too():
    assert check(r.ndjson(r.ollama(calls=CALLS)), request("ollama", True)).ok
    assert codes(check(r.ndjson(r.ollama("Hel", done=False)))) == ["STREAM_TRUNCATED"]


def test_gemini_arguments_in_fragments():
    def piece(**fields):
        return r.gemini_chunk({"functionCall": {"partialArgs": [fields], "willContinue": True}})

    events = [
        r.gemini_chunk({"functionCall": {"name": "plan", "willContinue": True}}),
        piece(jsonPath="$.city", stringValue="杭", willContinue=True),
        piece(jsonPath="$.city", stringValue="州"),
        piece(jsonPath="$.stops[0].hours", numberValue=2),
        r.gemini_chunk({"functionCall": {}}, finishReason="STOP"),
    ]
    assert calls_of(check(sse(*events, done=False))) == [("plan", {"city": "杭州", "stops": [{"hours": 2}]})]
    assert check(sse(*events[:3], done=False)).calls == []


ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
LIMIT = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
CUT = ["ARGS_TRUNCATED", "BAD_ARGUMENTS"]
NO_ARGUMENTS = [("get_weather", {})]
FAULTS = [
    (["UNAVAILABLE"], named(*ANTHROPIC[:4], ERROR)),
    (["ERROR_IN_BODY"], named(*RESPONSES[:2], {"type": "error", "code": "x", "message": "Busy"})),
    (["ERROR_IN_BODY"], reply("openai-responses", True, status="failed", error={"message": "Busy"})),
    (["ERROR_IN_BODY"], r.ndjson(r.ollama("a", done=False), {"error": "runner died"})),
    (["ERROR_IN_BODY"], encode([GEMINI[0], {"error": {"code": 500, "message": "Busy"}}])),
    (["ERROR_IN_BODY"], encode([{"error": {"message": "Busy"}}])),
    (["CALL_MALFORMED"], encode(r.gemini(finish="MALFORMED_FUNCTION_CALL"))),
    (["REASONING_NOT_ECHOED"], encode(r.gemini(finish="MISSING_THOUGHT_SIGNATURE"))),
    (["EMPTY_MESSAGE"], encode({"promptFeedback": {"blockReason": "SAFETY"}})),
    (["STREAM_NO_DONE"], named(*ANTHROPIC[:-1])),
    (["SSE_MALFORMED"], sse(*r.anthropic_events(r.anthropic("Hi.")), done=False)),
    (["FINISH_WITHOUT_CALLS"], encode(r.anthropic("Let me see.", stop_reason="tool_use"))),
    (CUT, reply("openai-responses", True, calls=[("get_weather", '{"city": "Lu')], **LIMIT)),
    (CUT, reply("anthropic", True, calls=[("get_weather", '{"city": "Lu')], stop_reason="max_tokens")),
    (CUT, reply("anthropic", True, calls=NO_ARGUMENTS, stop_reason="max_tokens")),
    (["ARGS_TRUNCATED"], reply("anthropic", False, calls=NO_ARGUMENTS, stop_reason="max_tokens")),
    (["HTML_BODY", "RAW_NOT_JSON"], b"\n<HTML><title>Sign in</title>"),
    (["RAW_NOT_JSON"], b""),
    (["NO_MESSAGE_PATH"], b'{"status": "ok"}'),
]


@pytest.mark.parametrize(("expected", "body"), FAULTS, ids=[row[0][0] for row in FAULTS])
def test_faults_of_the_other_protocols(expected, body):
    result = check(body)
    assert codes(result) == expected
    assert all(finding.span for finding in result.findings)
    assert not result.calls or expected == ["STREAM_NO_DONE"]


def test_anthropic_blocks_must_be_numbered_in_order():
    events = r.anthropic_events(r.anthropic(calls=CALLS))
    result = check(named(*(event | {"index": 0} if "index" in event else event for event in events)))
    assert (codes(result), calls_of(result)) == (["DELTA_INDEX_REUSED"], CALLS)


@pytest.mark.parametrize("protocol", r.NAMES)
def test_a_wrapped_reply_is_named_and_read(protocol):
    result = check(encode({"result": r.WHOLE[protocol](calls=CALLS)}))
    assert (codes(result), calls_of(result)) == (["ENVELOPE_WRAPPED", "NO_MESSAGE_PATH"], CALLS)
    assert len(result.problems) == 1


@pytest.mark.parametrize(("protocol", "stream"), MODES)
def test_a_span_holds_the_offending_bytes(protocol, stream):
    body = reply(protocol, stream, "杭州", [("nope", {})])
    (finding,) = check(body, request(protocol, stream)).findings
    assert (finding.code, body[slice(*finding.span)]) == ("UNKNOWN_TOOL", b'"nope"')


def test_a_place_in_joined_text_is_in_the_part_that_holds_it():
    body = encode(r.anthropic("Done.<|im_end|>", more=[{"type": "text", "text": "First. "}]))
    (finding,) = check(body).findings
    assert (finding.path, body[slice(*finding.span)]) == ("content[1].text", b"<|im_end|>")
