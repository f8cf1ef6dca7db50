"""The order of a stream's events: a broken rule is an error, and what only some clients refuse is a warning."""

import pytest

from iqprobe import check
from tests.support.bodies import WEATHER, chunk, encode, sse
from tests.wire import replies as r
from tests.wire.replies import CALLS, calls_of, codes, named

TURN = ("Looking.", CALLS, "Hm.")
ANTHROPIC = list(r.anthropic_events(r.anthropic(*TURN)))
RESPONSES = list(r.responses_events(r.responses(*TURN)))


def without(events, kind, **fields):
    return [event for event in events if not (event["type"] == kind and fields.items() <= event.items())]


def inserted(events, position, event):
    return [*events[:position], event, *events[position:]]


def delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}


def completed(*turn):
    return [*RESPONSES[:-1], {"type": "response.completed", "response": r.responses(*turn)}]


def with_delta(kind, text):
    return [event | {"delta": text} if event["type"] == f"response.{kind}.delta" else event for event in RESPONSES]


MALFORMED = {
    "not with message_start": ANTHROPIC[1:],
    "message_start comes a second time": [ANTHROPIC[0], *ANTHROPIC],
    "block 9, which was never started": inserted(ANTHROPIC, -2, {"type": "content_block_stop", "index": 9}),
    "block 1, which has already stopped": inserted(ANTHROPIC, -2, delta(1, "text_delta", text="")),
    "text_delta is sent to block 0, which is a thinking block": inserted(ANTHROPIC, 2, delta(0, "text_delta", text="")),
    "block 2 has no content_block_stop": without(ANTHROPIC, "content_block_stop", index=2),
    "after the message_delta": [*ANTHROPIC[:-3], ANTHROPIC[-2], ANTHROPIC[-3], ANTHROPIC[-1]],
    "lacks `usage`": [*ANTHROPIC[:-2], ANTHROPIC[-2] | {"usage": None}, ANTHROPIC[-1]],
    "not with response.created": RESPONSES[1:],
    "no response.output_item.added has announced": without(RESPONSES, "response.output_item.added", output_index=1),
    "a reasoning item has no response.output_item.done": without(
        RESPONSES, "response.output_item.done", output_index=0
    ),
    "Codex uses the item twice": inserted(RESPONSES, -1, RESPONSES[-2]),
    "already done": inserted(RESPONSES, -1, RESPONSES[-3] | {"delta": ""}),
    "is sent to a function_call item": inserted(RESPONSES, -2, RESPONSES[-3] | {"type": "response.output_text.delta"}),
}


@pytest.mark.parametrize("words", MALFORMED)
def test_a_broken_rule_is_an_error_and_the_calls_are_still_read(words):
    result = check(named(*MALFORMED[words]))
    assert (result.lead.code, result.lead.level, result.lead.layer) == ("SSE_MALFORMED", "error", "server")
    assert words in result.lead.message
    assert calls_of(result) == CALLS


DISAGREEING = {
    "lacks a call to get_weather": completed("Looking.", CALLS[:1]),
    "has a call to now": completed("Looking.", [*CALLS, ("now", {})]),
    "deltas add up to": with_delta("function_call_arguments", "{}"),
    "has text that no": [RESPONSES[0], completed("Looking.")[-1]],
}


@pytest.mark.parametrize("words", DISAGREEING)
def test_the_three_forms_of_a_responses_output_must_agree(words):
    result = check(named(*DISAGREEING[words]))
    assert (codes(result), result.ok) == (["STREAM_EVENTS_DISAGREE"], False)
    assert words in result.lead.message


def test_the_same_arguments_written_another_way_agree():
    calls = [("get_weather", '{"days":2,"city":"\\u676d\\u5dde"}'), CALLS[1]]
    assert codes(check(named(*completed("Looking.", calls)))) == []


REFUSED_BY_ONE_CLIENT = {
    "output_index 0 too": [event | {"output_index": 0} for event in RESPONSES],
    "is empty": completed(),
    "no output_index": [{key: event[key] for key in event if key != "output_index"} for event in RESPONSES],
    "no response.content_part.added": without(RESPONSES, "response.content_part.added"),
    "Vercel AI SDK": [event | {"item_id": "other"} for event in RESPONSES],
    "Codex keeps": with_delta("output_text", "a"),
    "keeps only the last": inserted(ANTHROPIC, 2, delta(0, "signature_delta", signature="half")),
}


@pytest.mark.parametrize("words", REFUSED_BY_ONE_CLIENT)
def test_what_only_some_clients_refuse_is_a_warning(words):
    result = check(named(*REFUSED_BY_ONE_CLIENT[words]))
    assert (codes(result), result.ok) == (["STREAM_BREAKS_CLIENT"], True)
    assert (result.text, calls_of(result)) == ("Looking.", CALLS)
    assert words in result.findings[0].message


@pytest.mark.parametrize("names", [(None, "get_weather"), ("", "get_weather"), ("get_", "weather")])
def test_a_name_that_comes_late_is_a_warning(names):
    first = {"index": 0, "id": "a", "type": "function", "function": {"name": names[0], "arguments": "{}"}}
    second = {"index": 0, "function": {"name": names[1]}}
    result = check(sse(chunk({"tool_calls": [first]}), chunk({"tool_calls": [second]}, "tool_calls")))
    assert (codes(result), result.ok, calls_of(result)) == (["DELTA_NAME_LATE"], True, [("get_weather", {})])


def test_blocks_may_overlap_and_new_kinds_of_block_take_any_delta():
    stops = [event for event in ANTHROPIC if event["type"] == "content_block_stop"]
    assert codes(check(named(*without(ANTHROPIC[:-2], "content_block_stop"), *stops, *ANTHROPIC[-2:]))) == []
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "tides"}}
    assert codes(check(r.reply("anthropic", True, "Noon.", more=[search]))) == []


def test_a_script_may_save_only_some_of_the_events():
    assert codes(check(r.ndjson(*ANTHROPIC[1:]))) == []


def test_arguments_that_no_event_holds_are_not_blamed_on_the_model():
    events = without(r.anthropic_events(r.anthropic(calls=CALLS[:1])), "content_block_delta")
    result = check(named(*events), {"tools": [WEATHER]})
    assert (codes(result), result.lead.layer, result.calls) == (["ARGS_EMPTY_STRING"], "server", [])


TOOLS = [
    {"type": "custom", "name": "sql"},
    {"type": "function", "name": "now", "parameters": {"type": "object"}},
    {"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "find"}]},
    {"type": "namespace", "name": "docs", "tools": [{"type": "function", "name": "find"}]},
]


def function(name, **fields):
    return {"type": "function_call", "call_id": "c", "name": name, "arguments": "{}"} | fields


def custom(name, text="select 1"):
    return {"type": "custom_tool_call", "call_id": "c", "name": name, "input": text}


@pytest.mark.parametrize(
    ("item", "code"),
    [
        (custom("sql"), None),
        (custom("sql", '{"table": "tides"}'), None),
        (function("now"), None),
        (function("now", namespace="functions"), None),
        (function("find", namespace="crm"), None),
        (function("find", namespace="docs"), None),
        (function("sql"), "CALL_WRONG_KIND"),
        (function("sql", arguments="select 1"), "CALL_WRONG_KIND"),
        (custom("now"), "CALL_WRONG_KIND"),
        (custom("sql", '{"input": "select 1"}'), "CALL_WRONG_KIND"),
        (custom("sqlite"), "UNKNOWN_TOOL"),
        (custom("sql") | {"call_id": None}, "CALL_ID_MISSING"),
        (function("find"), "CALL_WRONG_NAMESPACE"),
        (function("find", namespace="shop"), "CALL_WRONG_NAMESPACE"),
        (function("crm__find"), "CALL_WRONG_NAMESPACE"),
        (function("docs.find"), "CALL_WRONG_NAMESPACE"),
        (function("crm"), "CALL_WRONG_NAMESPACE"),
        (function("lose"), "UNKNOWN_TOOL"),
    ],
)
def test_custom_and_namespaced_tools(item, code):
    result = check(encode(r.responses(more=[item])), {"input": "Go.", "tools": TOOLS}, expect="call")
    assert [problem[0].code for problem in result.problems] == ([code] if code else [])


def test_a_custom_tool_in_chat():
    request = {"tools": [{"type": "custom", "custom": {"name": "sql"}}]}
    sound = r.bodies.completion(calls=[{"id": "c", "type": "custom", "custom": {"name": "sql", "input": "x"}}])
    assert codes(check(encode(sound), request, expect="call")) == []
    assert codes(check(encode(r.chat(calls=[("sql", {})])), request)) == ["CALL_WRONG_KIND"]


@pytest.mark.parametrize(("text", "layer"), [("Run sql.", "server"), ("Run find.", "server"), ("Run now.", "model")])
def test_no_call_to_a_kind_of_tool_that_servers_drop(text, layer):
    result = check(encode(r.responses(text)), {"input": "Go.", "tools": TOOLS}, expect="call")
    assert (codes(result), result.lead.layer) == (["NO_TOOL_CALL"], layer)
