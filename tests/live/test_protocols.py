"""Four protocols on the real llama.cpp and Ollama."""

import httpx
import pytest

from iqprobe import check, diff
from iqprobe.prompts.conversations import WEATHER_PROMPT, WEATHER_TOOL
from iqprobe.wire.protocols import PROTOCOLS
from tests.lab.sample import sampled

pytestmark = pytest.mark.live

SHARED = ("openai-chat", "openai-responses", "anthropic")
PAIRS = [*(("healthy", name) for name in SHARED), *(("ollama", name) for name in (*SHARED, "ollama"))]
USER = {"role": "user", "content": WEATHER_PROMPT}


def ask(url, name, **fields):
    protocol = PROTOCOLS[name]
    payload = {"model": "granite", "messages": [USER], "tools": [WEATHER_TOOL], "temperature": 0, "max_tokens": 60}
    sent = protocol.build(payload | fields)
    route = url.removesuffix("/v1") + protocol.version + protocol.route("granite", False)
    response = httpx.post(route, json=sent, timeout=120, trust_env=False)
    return check(response.content, sent, status=response.status_code)


@pytest.mark.parametrize(("server", "name"), sampled(PAIRS, *PAIRS[:3], ("ollama", "ollama")))
def test_a_call_and_its_result_streamed_and_not(server, name, request):
    url, bodies = request.getfixturevalue(server), []
    for stream in (False, True):
        # llama.cpp leaves out `output_index`, and Ollama uses one twice.
        allowed = {"STREAM_BREAKS_CLIENT"} if stream and name == "openai-responses" else set()
        first = ask(url, name, stream=stream)
        assert ({finding.code for finding in first.findings} - allowed, first.protocol, first.stream) == (
            set(),
            name,
            stream,
        )
        assert [(call.name, call.args) for call in first.calls] == [("get_weather", {"city": "Hangzhou"})]
        turn = PROTOCOLS[name].echo(first.reply.document)
        result = {"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "It is 37 degrees."}
        second = ask(url, name, stream=stream, messages=[USER, turn, result])
        assert {finding.code for finding in second.findings} <= allowed and "37" in second.text
        bodies.append(first.exchange.body)
    assert diff(*bodies).same_parser


@pytest.mark.parametrize(("server", "name"), PAIRS)
def test_ping_by_protocol(server, name, request, cli):
    url = request.getfixturevalue(server)
    done = cli("ping", "--base-url", url, "--protocol", name, "--model", "granite", "--max-tokens", 16, "--json")
    assert (done.status, done.json["protocol"]) == (0, name)


def past_call(arguments):
    call = {"id": "a", "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
    return [USER, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": "x"}]


UNANCHORED = {"name": "find", "parameters": {"properties": {"code": {"type": "string", "pattern": "[0-9]+"}}}}


@pytest.mark.parametrize(
    ("server", "name", "fields", "code"),
    [
        ("healthy", "openai-chat", {"tools": [WEATHER_TOOL["function"]]}, "TOOLS_WRONG_SHAPE"),
        ("healthy", "openai-chat", {"tools": [{"type": "function", "function": UNANCHORED}]}, "SCHEMA_REJECTED"),
        ("healthy", "openai-responses", {"messages": past_call("{")}, "HISTORY_BAD_ARGUMENTS"),
        ("ollama", "ollama", {"messages": past_call("{")}, "HISTORY_BAD_ARGUMENTS"),
        ("ollama", "ollama", {"model": "bare"}, "TOOLS_NOT_ENABLED"),
        ("ollama", "anthropic", {"model": "absent"}, "UNKNOWN_MODEL"),
    ],
)
@pytest.mark.sample
def test_real_refusals_are_named(server, name, fields, code, request):
    assert [finding.code for finding in ask(request.getfixturevalue(server), name, **fields).findings] == [code]


@pytest.mark.parametrize(
    ("profile", "code"),
    [
        ("no-jinja", "TOOLS_NOT_ENABLED"),
        ("small-context", "CONTEXT_TOO_SMALL"),
        ("raise-on-tool", "TEMPLATE_ERROR"),
        ("api-key", "AUTH_FAILED"),
        ("api-prefix", "WRONG_PATH"),
    ],
)
def test_a_misconfigured_server_is_named_in_each_protocol(profile, code, lab):
    messages = [{"role": "system", "content": "Be brief. " * 100}, *past_call("{}")]
    with lab(profile) as url:
        assert [ask(url, name, messages=messages).lead.code for name in SHARED] == [code] * 3
