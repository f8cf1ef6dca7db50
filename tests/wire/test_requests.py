"""One chat-style payload and history in every protocol."""

import copy
import json

import pytest

from iqprobe import check
from iqprobe.core.errors import BadInput
from iqprobe.schemas.tools import tools_by_name
from iqprobe.wire.convert import convert_tools
from iqprobe.wire.protocols import PROTOCOLS
from tests.support.bodies import REQUEST, WEATHER, call, chunk, sse
from tests.wire import replies as r
from tests.wire.replies import CALLS, MODES, NAMES, codes, reply, request

SCHEMA = WEATHER["function"]["parameters"]
USER = {"role": "user", "content": "Hi"}
PAYLOAD = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        USER,
        {"role": "assistant", "content": None, "tool_calls": [call(id="a"), call('{"city": "Lund"}', id="b")]},
        {"role": "tool", "tool_call_id": "b", "content": "snow"},
        {"role": "tool", "tool_call_id": "a", "content": "rain"},
    ],
    "tools": [WEATHER],
    "tool_choice": {"type": "function", "function": {"name": "get_weather"}},
    "max_completion_tokens": 50,
    "stop": "END",
    "temperature": 0,
    "vendor_knob": 1,
}


@pytest.mark.parametrize("name", NAMES)
def test_nothing_that_a_verdict_rests_on_is_lost(name):
    before = copy.deepcopy(PAYLOAD)
    built = PROTOCOLS[name].build(PAYLOAD)
    asked = PROTOCOLS[name].asked(built)
    assert (asked.limit, asked.choice, asked.forced_names) == (50, "required", ("get_weather",))
    assert tools_by_name(asked.tools)["get_weather"].schema == SCHEMA
    assert [turn.role for turn in asked.turns] == ["system", "user", "assistant", "tool", "tool"]
    assert (built["vendor_knob"], "END" in json.dumps(built), before) == (1, True, PAYLOAD)
    assert codes(check(reply(name, False, calls=CALLS), built)) == []
    assert PROTOCOLS[name].build(built) == built


def test_each_protocol_gets_its_own_spelling():
    responses, anthropic, ollama, gemini = (PROTOCOLS[name].build(PAYLOAD) for name in NAMES[1:])
    assert responses["input"][-1] == {"type": "function_call_output", "call_id": "a", "output": "rain"}
    assert responses["tools"][0]["strict"] is False
    assert anthropic["system"] == [{"type": "text", "text": "Be brief."}]
    assert [block["tool_use_id"] for block in anthropic["messages"][-1]["content"]] == ["b", "a"]
    assert (ollama["stream"], ollama["options"]) == (False, {"num_predict": 50, "temperature": 0, "stop": ["END"]})
    assert ollama["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"city": "杭州"}
    assert gemini["generationConfig"] == {"maxOutputTokens": 50, "temperature": 0, "stopSequences": ["END"]}
    # With no ids, only the order says which result is whose.
    assert [part["functionResponse"]["response"]["output"] for part in gemini["contents"][-1]["parts"]] == [
        "rain",
        "snow",
    ]
    assert PROTOCOLS["anthropic"].build({"messages": [USER]})["max_tokens"] > 0


@pytest.mark.parametrize(
    ("name", "native"),
    [
        ("openai-responses", {"input": "Hi", "tools": [WEATHER], "max_tokens": 5}),
        ("anthropic", {"system": "Be brief.", "messages": [USER]}),
        ("ollama", {"messages": [USER], "options": {"num_ctx": 512}}),
        ("gemini", {"contents": {"parts": {"text": "Hi"}}, "tools": [WEATHER]}),
    ],
)
def test_a_native_payload_goes_out_as_written_faults_and_all(name, native):
    assert PROTOCOLS[name].build(copy.deepcopy(native)) == native


@pytest.mark.parametrize("name", NAMES)
def test_what_is_broken_stays_broken(name):
    mcp = {"name": "other", "inputSchema": SCHEMA}
    history = [USER, {"role": "assistant", "tool_calls": [call("city=Lund")]}]
    built = request(name, tools=[WEATHER, mcp, 7], messages=history)
    assert built["tools"][1:] == [mcp, 7]
    found = set(codes(check(reply(name, False, "Hi."), built)))
    assert found == {"TOOLS_WRONG_SHAPE", "HISTORY_BAD_ARGUMENTS", "HISTORY_UNPAIRED"}


@pytest.mark.parametrize("name", NAMES[1:])
def test_legacy_functions_and_images_are_carried_over(name):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Where?"}, image]},
        {"role": "assistant", "function_call": call()["function"]},
        {"role": "function", "name": "get_weather", "content": "rain"},
    ]
    built = PROTOCOLS[name].build({"messages": messages, "functions": [WEATHER["function"]]})
    assert codes(check(reply(name, False, calls=CALLS), built)) == []
    assert "QUJD" in json.dumps(built) and '"image_url": {' not in json.dumps(built)


def second_turn(name, stream, change=lambda message: None):
    protocol = PROTOCOLS[name]
    message = protocol.echo(check(reply(name, stream, "Looking.", CALLS, "Hm.")).reply.document)
    change(message)
    results = [{"role": "tool", "tool_call_id": each["id"], "content": "rain"} for each in message["tool_calls"]]
    return request(name, messages=json.loads(json.dumps([*REQUEST["messages"], message, *results])))


@pytest.mark.parametrize(("name", "stream"), MODES)
def test_an_echoed_turn_goes_back_unchanged(name, stream):
    built, sent = second_turn(name, stream), r.WHOLE[name]("Looking.", CALLS, "Hm.")
    assert codes(check(reply(name, False, "Rain.", thought="So."), built)) == []
    assert "iqprobe" not in json.dumps(built)
    if name == "openai-chat":
        assert built["messages"][1] == sent["choices"][0]["message"]
    elif name == "openai-responses":
        assert built["input"][1:-2] == sent["output"]
    elif name == "anthropic":
        assert built["messages"][1]["content"] == sent["content"]
    elif name == "ollama":
        assert built["messages"][1]["thinking"] == "Hm."
        assert [m["tool_name"] for m in built["messages"][2:]] == ["get_weather"] * 2
    else:
        assert built["contents"][1] == sent["candidates"][0]["content"]


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_may_mend_an_echoed_turn_and_keep_its_reasoning(name):
    def mend(message):
        message["content"] = "Reworded."
        message["tool_calls"].pop()
        message["tool_calls"][0]["function"]["arguments"] = '{"city": "Graz"}'

    built = json.dumps(second_turn(name, False, mend))
    assert [word in built for word in ("Graz", "Reworded.", "Hm.", "Lund", "Looking.")] == [True] * 3 + [False] * 2


def test_echo_gives_every_call_an_id_of_its_own_and_keeps_signatures():
    signed = call(id="") | {"extra_content": {"google": {"thought_signature": "sealed"}}}
    details = [{"type": "reasoning.text", "index": 0, "text": "H"}, {"type": "reasoning.text", "index": 0, "text": "m"}]
    details[1]["signature"] = "sealed"
    calls = [each | {"index": index} for index, each in enumerate([signed, call(id="x"), call("", id="x")])]
    body = sse(*(chunk({"reasoning_details": [d]}) for d in details), chunk({"tool_calls": calls}, "tool_calls"))
    message = PROTOCOLS["openai-chat"].echo(check(body).reply.document)
    assert len({each["id"] for each in message["tool_calls"]} - {""}) == 3
    assert message["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert message["tool_calls"][2]["function"]["arguments"] == "{}"
    assert message["reasoning_details"] == [details[1] | {"text": "Hm"}]


@pytest.mark.parametrize("source", NAMES)
@pytest.mark.parametrize("target", NAMES)
def test_tools_convert_between_any_two_protocols(source, target):
    converted = convert_tools(convert_tools([WEATHER], source).tools, target)
    (tool,) = tools_by_name(converted.tools).values()
    assert (tool.name, tool.description, tool.schema, converted.losses) == (
        "get_weather",
        "Get the weather.",
        SCHEMA,
        [],
    )
    assert codes(check(reply(target, False, calls=CALLS), request(target) | {"tools": converted.tools})) == []


def test_conversion_says_what_it_leaves_out():
    search = {"type": "web_search_20250305", "name": "web_search"}
    declared = [{"name": "f", "input_schema": SCHEMA, "strict": True}, search, "oops"]
    assert convert_tools(declared, "anthropic") == (declared[:2], ["[2] is not an object"])
    assert [loss.split()[0] for loss in convert_tools(declared, "gemini").losses] == ["[2]", "f:", "web_search:"]
    openapi = {"functionDeclarations": [{"name": "f", "parameters": {"type": "STRING", "nullable": True}}]}
    assert convert_tools(openapi, "anthropic").tools[0]["input_schema"] == {"type": ["string", "null"]}
    with pytest.raises(BadInput):
        convert_tools([], "soap")
