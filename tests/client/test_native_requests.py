"""A request in a protocol's own form goes out unchanged, on that protocol's route."""

from pathlib import Path

import pytest

from tests.support.bodies import REQUEST, WEATHER, encode
from tests.support.server import Answer

USER = {"role": "user", "content": "Weather in Oslo?"}
FUNCTION = WEATHER["function"]
ANTHROPIC_TOOL = {"name": FUNCTION["name"], "description": FUNCTION["description"], "input_schema": {"type": "object"}}
NATIVE = {
    "anthropic": (
        "/v1/messages",
        {
            "model": "m",
            "max_tokens": 9,
            "system": [{"type": "text", "text": "You are an agent."}],
            "messages": [USER, {"role": "system", "content": "Be brief."}],
            "tools": [ANTHROPIC_TOOL],
        },
    ),
    "openai-responses": ("/v1/responses", {"model": "m", "input": [USER], "tools": [{"type": "function"} | FUNCTION]}),
    "ollama": ("/api/chat", {"model": "m", "messages": [USER], "options": {"num_ctx": 8192}, "keep_alive": "5m"}),
    "gemini": ("/v1beta/models/m:generateContent", {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}),
}


@pytest.fixture
def sent(cli, fake):
    def send(*words):
        server = fake(Answer({"error": {"message": "No."}}, 400))
        assert cli(*words, "--base-url", server.root, "--model", "m").status == 1
        return server.posts[0].path, server.posts[0].json

    return send


@pytest.mark.parametrize("protocol", NATIVE)
def test_it_goes_out_as_written_in_every_way_of_sending(sent, save, protocol):
    request = NATIVE[protocol][1]
    assert sent("tool-probe", save("ask.json", request)) == NATIVE[protocol]
    assert sent("tool-probe", "ask.json", "--protocol", protocol) == NATIVE[protocol]
    assert sent("tool-probe", save("asks.jsonl", encode(request))) == NATIVE[protocol]
    assert sent("rerun", "failures") == NATIVE[protocol]


def test_a_body_that_is_valid_in_both_forms_is_not_rewritten(sent, save):
    request = {"model": "m", "max_tokens": 9, "messages": [USER, USER]}
    assert sent("tool-probe", save("ask.json", request)) == ("/v1/chat/completions", request)
    assert sent("tool-probe", "ask.json", "--protocol", "anthropic") == ("/v1/messages", request)


def test_a_chat_request_is_still_converted(sent, save):
    _, request = sent("tool-probe", save("ask.json", REQUEST), "--protocol", "anthropic")
    assert request["tools"][0]["input_schema"] == FUNCTION["parameters"]


def test_other_tools_take_the_form_of_the_request(sent, save):
    _, request = sent("tool-probe", save("ask.json", NATIVE["anthropic"][1]), "--tools", save("tools.json", [WEATHER]))
    assert request["tools"] == [ANTHROPIC_TOOL | {"input_schema": FUNCTION["parameters"]}]


def test_the_chat_route_can_be_chosen_but_no_third_protocol(cli, fake, sent, save):
    request, server = NATIVE["ollama"][1], fake({})
    assert sent("tool-probe", save("ask.json", request), "--protocol", "openai-chat") == (
        "/v1/chat/completions",
        request,
    )
    done = cli("tool-probe", "ask.json", "--protocol", "gemini", "--base-url", server.url)
    assert done.status == 2 and "--protocol ollama" in done.err and not server.seen


def test_a_masked_secret_is_never_sent_as_asterisks(cli, fake, sent, save):
    request = REQUEST | {"api_key": "sk-madeup-5c4b3a29187f6e5d4c3b"}
    sent("tool-probe", save("ask.json", request))
    (failure,), server = Path("failures").glob("*.json"), fake({})
    for command in ("tool-probe", "loop"):
        done = cli(command, failure, "--base-url", server.url)
        assert done.status == 2 and "api_key" in done.err and not server.seen
    assert sent("tool-probe", failure, "--set", f"api_key={request['api_key']}")[1]["api_key"] == request["api_key"]
