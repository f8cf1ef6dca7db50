"""Telling a protocol's own request from a chat-style one, and reading it as chat."""

import json

import pytest

from iqprobe.wire.protocols import CHAT, PROTOCOLS, protocol_of_request
from tests.support.bodies import WEATHER, call
from tests.wire.replies import NAMES
from tests.wire.test_requests import PAYLOAD, SCHEMA, USER

ANTHROPIC_TOOL = {"name": "get_weather", "input_schema": SCHEMA}
LATE_SYSTEM = {"role": "system", "content": "Be brief."}
CACHED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
TOOL_USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "get_weather", "input": {}}]}
OLLAMA_CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "get_weather", "arguments": {}}}]}
DECODED_CALL = {"role": "assistant", "tool_calls": [call({"city": "Lund"})]}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "rain"}


@pytest.mark.parametrize(
    ("name", "native"),
    [
        ("anthropic", {"system": [CACHED], "messages": [USER, LATE_SYSTEM], "tools": [ANTHROPIC_TOOL]}),
        ("anthropic", {"messages": [USER], "max_tokens": 9, "tools": [ANTHROPIC_TOOL]}),
        ("anthropic", {"messages": [USER], "max_tokens": 9, "tools": [{"type": "bash_20250124", "name": "bash"}]}),
        ("anthropic", {"messages": [{"role": "user", "content": [CACHED]}], "max_tokens": 9}),
        ("anthropic", {"messages": [USER, TOOL_USE]}),
        ("anthropic", {"messages": [USER], "tool_choice": {"type": "any"}}),
        ("ollama", {"messages": [USER], "tools": [WEATHER], "options": {"num_ctx": 512}}),
        ("ollama", {"messages": [USER], "think": True}),
        ("ollama", {"messages": [USER, OLLAMA_CALL, {"role": "tool", "content": "rain"}]}),
        ("ollama", {"messages": [USER, DECODED_CALL, RESULT], "keep_alive": "5m"}),
        ("openai-responses", {"input": [USER]}),
        ("gemini", {"contents": [{"parts": [{"text": "Hi"}]}]}),
    ],
)
def test_a_native_request_is_recognised_and_not_rewritten(name, native):
    protocol = protocol_of_request(native)
    assert protocol.name == name
    assert json.dumps(protocol.build(native)) == json.dumps(native)


@pytest.mark.parametrize(
    "fields",
    [
        {"max_tokens": 9},
        {"tools": [ANTHROPIC_TOOL]},
        {"tools": [ANTHROPIC_TOOL], "max_tokens": 9, "tool_choice": "auto"},
        {"tools": [ANTHROPIC_TOOL], "max_tokens": 9, "messages": [LATE_SYSTEM, USER]},
        {"tools": [WEATHER], "max_tokens": 9, "messages": [{"role": "user", "content": [CACHED]}]},
        {"tools": [WEATHER], "messages": [USER, TOOL_USE]},
        {"thinking": {"type": "enabled"}, "max_tokens": 9},
        {"messages": [USER, DECODED_CALL, RESULT]},
        {"think": False, "temperature": 0},
        {"keep_alive": "5m", "tool_choice": "auto"},
    ],
)
def test_a_chat_request_with_a_stray_or_wrong_field_is_still_chat(fields):
    assert protocol_of_request({"messages": [USER]} | fields) is CHAT


@pytest.mark.parametrize(("name", "fields"), [("anthropic", {"max_tokens": 9}), ("ollama", {"tools": [WEATHER]})])
def test_a_request_that_is_valid_in_both_forms_is_not_rewritten(name, fields):
    request = {"messages": [USER, {"role": "assistant", "content": "Hello"}, USER]} | fields
    assert PROTOCOLS[name].build(request) == request


def test_continuing_a_native_request_leaves_its_late_system_message_in_place():
    messages = [USER, LATE_SYSTEM, {"role": "assistant", "tool_calls": [call()]}, RESULT]
    built = PROTOCOLS["anthropic"].build({"system": "Be an agent.", "messages": messages})
    assert (built["system"], built["messages"][:2]) == ("Be an agent.", [USER, LATE_SYSTEM])


@pytest.mark.parametrize("name", NAMES)
def test_a_template_gets_the_same_conversation_from_every_protocol(name):
    chat = PROTOCOLS[name].to_chat(PROTOCOLS[name].build(PAYLOAD))
    system, user, assistant, *results = chat["messages"]
    assert (system, user, chat["tools"]) == (LATE_SYSTEM, USER, [WEATHER])
    cities = {made["id"]: json.loads(made["function"]["arguments"])["city"] for made in assistant["tool_calls"]}
    assert {cities[result["tool_call_id"]]: result["content"] for result in results} == {"杭州": "rain", "Lund": "snow"}


def test_a_template_gets_late_roles_reasoning_and_flat_text():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    items = [USER, {"role": "developer", "content": "Go."}, thought, {"role": "assistant", "content": "Yes."}]
    assert PROTOCOLS["openai-responses"].to_chat({"input": items, "tools": [{"type": "web_search"}]}) == {
        "messages": [*items[:2], {"role": "assistant", "content": "Yes.", "reasoning_content": "Hm."}]
    }
    parts = {"role": "user", "content": [CACHED, CACHED]}
    assert CHAT.to_chat({"messages": [parts]}) == {"messages": [{"role": "user", "content": "Hi\nHi"}]}


@pytest.mark.parametrize("name", NAMES)
def test_a_request_for_json_is_seen_in_every_protocol(name):
    protocol = PROTOCOLS[name]
    wanted = {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}}
    assert protocol.asked(protocol.build(PAYLOAD | wanted)).wants_json
    assert not protocol.asked(protocol.build(PAYLOAD | {"response_format": {"type": "text"}})).wants_json
