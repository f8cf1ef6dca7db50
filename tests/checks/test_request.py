"""The request itself, and the reply against it."""

import pytest

from iqprobe import check
from tests.support.bodies import REQUEST, WEATHER, call, completion, encode
from tests.wire import replies as r
from tests.wire.replies import CALLS, NAMES, codes, reply, request

USER = {"role": "user", "content": "Weather?"}
ASKS = {"role": "assistant", "content": "", "tool_calls": [call(id="past")]}
RESULT = {"role": "tool", "tool_call_id": "past", "content": "rain"}
FLAT = {"type": "function", **WEATHER["function"]}


def accepted(protocol, thought="", **fields):
    return check(reply(protocol, False, "Rain.", thought=thought), request(protocol, **fields))


@pytest.mark.parametrize("protocol", NAMES)
@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([USER, ASKS, RESULT, USER, ASKS, RESULT], []),
        ([USER, RESULT], ["HISTORY_UNPAIRED"]),
        ([USER, ASKS, USER], ["HISTORY_UNPAIRED"]),
        ([USER, ASKS, RESULT, RESULT], ["HISTORY_UNPAIRED"]),
        ([USER, ASKS | {"tool_calls": [call(id="past"), call(id="lost")]}, RESULT], ["HISTORY_UNPAIRED"]),
        ([USER, ASKS, {"role": "user", "content": '{"sky": "rain"}'}], ["HISTORY_WRONG_ROLE"]),
        ([USER, ASKS, {"role": "function", "name": "get_weather", "content": "rain"}], ["HISTORY_WRONG_ROLE"]),
        ([USER, {"role": "bot", "content": "Yes?"}, USER], ["HISTORY_WRONG_ROLE"]),
        ([USER, ASKS | {"tool_calls": [call("{'a", id="past")]}, RESULT], ["HISTORY_BAD_ARGUMENTS"]),
    ],
)
def test_history(protocol, messages, expected):
    result = accepted(protocol, messages=messages)
    assert (codes(result), result.ok) == (expected, expected != ["HISTORY_UNPAIRED"])
    assert all(finding.request_path for finding in result.findings)


def test_a_result_needs_its_id_only_where_the_protocol_has_ids():
    bare = {"messages": [USER, ASKS | {"tool_calls": [call({})]}, {"role": "tool", "content": "rain"}], "stream": False}
    assert codes(check(reply("ollama", False, "Rain."), bare)) == []
    assert codes(accepted("openai-chat", messages=[USER, ASKS, bare["messages"][2]])) == ["HISTORY_UNPAIRED"]


@pytest.mark.parametrize(
    ("protocol", "held"),
    [("openai-responses", "previous_response_id"), ("openai-responses", "conversation"), ("gemini", "cachedContent")],
)
def test_history_and_tools_may_be_on_the_server(protocol, held):
    sent = request(protocol, messages=[RESULT], tools=None, **{held: "x1"})
    assert codes(check(reply(protocol, False, calls=CALLS, thought="Hm."), sent)) == []


@pytest.mark.parametrize("protocol", NAMES[:4])
def test_reasoning_is_missed_only_inside_the_running_tool_loop(protocol):
    result = accepted(protocol, "Hm.", messages=[USER, ASKS, RESULT])
    assert (codes(result), result.ok) == (["REASONING_NOT_ECHOED"], True)
    assert codes(accepted(protocol, "Hm.", messages=[USER, ASKS, RESULT, USER])) == []


@pytest.mark.parametrize("tools", [[FLAT], [WEATHER, FLAT], [{"function": WEATHER["function"]}], WEATHER])
def test_tools_in_the_wrong_shape_explain_a_missing_call(tools):
    result = check(reply("openai-chat", False, "No idea."), REQUEST | {"tools": tools}, expect="call")
    assert [[finding.code for finding in problem] for problem in result.problems] == [
        ["TOOLS_WRONG_SHAPE", "NO_TOOL_CALL"]
    ]
    assert result.lead.layer == "client"


def test_legacy_functions_are_one_warning():
    messages = [USER, {"role": "assistant", "function_call": call()["function"]}, {"role": "function", "content": "x"}]
    result = check(reply("openai-chat", False, "Rain."), {"messages": messages, "functions": [WEATHER["function"]]})
    assert (codes(result), result.ok) == (["LEGACY_FUNCTIONS"], True)


@pytest.mark.parametrize(
    ("protocol", "built_in", "called"),
    [
        ("openai-chat", {"type": "router:search", "parameters": {"depth": 1}}, "search"),
        ("openai-chat", {"type": "custom", "custom": {"name": "sql"}}, "get_weather"),
        ("openai-responses", {"type": "mcp", "server_label": "docs"}, "get_weather"),
        ("openai-responses", {"type": "namespace", "name": "crm", "tools": [FLAT | {"name": "find"}]}, "get_weather"),
        ("anthropic", {"type": "bash_20250124", "name": "bash"}, "bash"),
        ("anthropic", {"type": "browser_toolset_20260801"}, "navigate"),
        ("gemini", {"google_search": {}}, "get_weather"),
        ("gemini", {"computerUse": {}}, "click_at"),
    ],
)
def test_built_in_tools_are_no_second_shape_and_their_calls_are_known(protocol, built_in, called):
    sent = request(protocol, tools=[WEATHER, built_in])
    assert codes(check(reply(protocol, False, calls=[(called, {"city": "Lund"})]), sent)) == []


def test_tools_that_a_search_found_are_offered():
    found, sent = {"type": "tool_search_output", "tools": [FLAT]}, {"input": [USER], "tools": [{"type": "tool_search"}]}
    assert codes(check(encode(r.responses(calls=CALLS, more=[found])), sent)) == []
    assert codes(check(encode(r.responses(calls=CALLS)), sent | {"input": [USER, found]})) == []
    assert set(codes(check(encode(r.responses(calls=CALLS)), sent))) == {"UNKNOWN_TOOL"}


@pytest.mark.parametrize("protocol", NAMES)
def test_tool_choice(protocol):
    other = {"type": "function", "function": {"name": "now"}}
    for choice, calls, ignored in [
        ("required", [], True),
        ("none", CALLS, True),
        (other, CALLS, True),
        ("required", CALLS, False),
        ("auto", [], False),
    ]:
        result = check(
            reply(protocol, False, "Well.", calls), request(protocol, tools=[WEATHER, other], tool_choice=choice)
        )
        assert codes(result) == ["TOOL_CHOICE_IGNORED"] * ignored


def test_a_forced_call_may_finish_with_stop():
    assert codes(check(encode(completion(calls=[call()], finish="stop")), REQUEST | {"tool_choice": "required"})) == []


@pytest.mark.parametrize("protocol", NAMES[:4])
def test_a_stream_that_nobody_asked_for(protocol):
    assert codes(check(reply(protocol, True, "Hello there."), request(protocol))) == ["STREAM_MODE_MISMATCH"]


LONG = " ".join(f"Line {number} of the notes says little." for number in range(300))


@pytest.mark.parametrize("protocol", NAMES)
def test_a_prompt_far_longer_than_its_token_count_was_truncated(protocol):
    assert codes(accepted(protocol, messages=[{"role": "system", "content": LONG}, USER])) == ["PROMPT_TRUNCATED"]
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 9000}}
    for content in ([picture], "-" * 9000 + " " * 9000 + "a" * 9000):
        assert codes(accepted(protocol, messages=[{"role": "user", "content": content}])) == []


def test_cached_deferred_and_trimmed_prompts_are_not_truncated():
    long = [{"role": "user", "content": LONG}]
    cached = r.anthropic("Hi.", usage={"input_tokens": 3, "cache_read_input_tokens": 2500})
    assert codes(check(encode(cached), request("anthropic", messages=long))) == []
    cached = completion("Hi.") | {"usage": {"prompt_tokens": 3, "prompt_tokens_details": {"cached_tokens": 2500}}}
    assert codes(check(encode(cached), {"messages": long})) == []
    assert codes(check(encode(completion("Hi.", usage=(0, 0))), {"messages": long})) == []
    assert codes(accepted("openai-responses", messages=long, truncation="auto")) == []
    assert codes(accepted("openai-responses", tools=[FLAT | {"description": LONG, "defer_loading": True}])) == []
