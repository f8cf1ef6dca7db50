"""tool-probe tries each other cause before it says "model"."""

from pathlib import Path

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, WEATHER, call, completion, streamed

OLLAMA, LLAMA_CPP = {"system_fingerprint": "fp_ollama"}, {"system_fingerprint": "b9000-abc123"}
ORDER = {
    "name": "get_order",
    "description": "Get an order.",
    "inputSchema": {"type": "object", "properties": {"id": {"type": "string", "pattern": r"^\d{6}$"}}},
}


@pytest.fixture
def probe(cli):
    def run(server, *words):
        row = cli("tool-probe", "--base-url", server.url, "--model", "m", "--json", *words).json
        return row, [(found["code"], found["layer"]) for found in row["findings"] if found["level"] == "error"]

    return run


def by_mode(stream, whole):
    return lambda seen: streamed(stream) if seen.json.get("stream") else whole


@pytest.mark.parametrize("sampling", [[], ["--set", "temperature=1"]])
@pytest.mark.parametrize(("reply", "code"), [(BAD_CALL, "BAD_ARGUMENTS"), (TEXT, "NO_TOOL_CALL")])
def test_a_failed_stream_is_compared_with_one_unstreamed_request(cli, fake, probe, reply, code, sampling):
    server = fake(by_mode(reply, GOOD_CALL))
    row, errors = probe(server, "--stream", *sampling)
    assert errors == [("STREAM_DIVERGES", "server"), (code, "server")]
    assert ("by chance" in row["findings"][0]["fix"]) == bool(sampling)
    first, second = (seen.json for seen in server.posts)
    assert second == {key: value for key, value in first.items() if key != "stream_options"} | {"stream": False}
    assert len(list(Path(row["run"]).rglob("meta.json"))) == 2
    rerun = cli("rerun", row["failure"], "--base-url", server.url, "--model", "m", "--json")
    assert rerun.json["verdict"] == "reproduced"


def test_a_model_that_fails_in_both_modes_is_blamed_with_what_is_not_known(cli, fake, probe, save):
    server = fake(by_mode(BAD_CALL, BAD_CALL))
    row, errors = probe(server, save("ask.json", REQUEST), "--stream")
    assert errors == [("BAD_ARGUMENTS", "model")]
    assert f"`iqprobe doctor {row['run']}`" in row["findings"][0]["fix"]
    assert cli("doctor", row["run"], "--base-url", server.url, "--json").json["cause"]["code"] != "BAD_INPUT"


@pytest.mark.parametrize(
    ("reply", "words", "sent"),
    [(GOOD_CALL, [], 1), (BAD_CALL, ["--max-requests", 1], 1), (BAD_CALL, ["--repeat", 3], 3)],
)
def test_no_comparison_after_a_pass_past_the_budget_or_in_bulk(cli, fake, reply, words, sent):
    server = fake(by_mode(reply, GOOD_CALL))
    cli("tool-probe", "--base-url", server.url, "--model", "m", "--stream", *words)
    assert len(server.posts) == sent


@pytest.mark.parametrize(
    ("tokens", "context", "calls", "errors"),
    [
        (3000, 3000, [], [("PROMPT_TRUNCATED", "server"), ("NO_TOOL_CALL", "server")]),
        (2048, 2048, [call()], [("PROMPT_TRUNCATED", "server")]),
        (2048, None, [], [("PROMPT_TRUNCATED", "server"), ("NO_TOOL_CALL", "server")]),
        (2048, None, [call()], []),
        (2048, 8192, [], [("NO_TOOL_CALL", "model")]),
    ],
)
def test_a_prompt_that_was_cut_to_the_context(fake, probe, tokens, context, calls, errors):
    loaded = {"models": [{"name": "m:latest", "context_length": context}]}
    server = fake(completion("Hello.", calls, usage=(tokens, 5)) | OLLAMA, get=lambda seen: loaded)
    row, found = probe(server)
    assert found == errors
    if errors and errors[0][0] == "PROMPT_TRUNCATED":
        assert row["findings"][0]["action"] == {"env": {"OLLAMA_CONTEXT_LENGTH": "32768"}}


@pytest.mark.parametrize(("signs", "cause"), [(LLAMA_CPP, "TOOL_KEYWORD_UNSUPPORTED"), (OLLAMA, "ARG_INVALID")])
def test_only_this_servers_restrictions_count(fake, probe, save, signs, cause):
    server = fake(completion(calls=[call('{"id": "ddd"}', "get_order")]) | signs)
    row, errors = probe(server, "--tools", save("tools.json", {"tools": [ORDER]}))
    assert errors[0][0] == cause
    assert ("[0-9]" in row["findings"][0]["fix"]) == (signs is LLAMA_CPP)


def test_a_restriction_in_another_tool_is_not_the_cause(fake, probe, save):
    _, errors = probe(fake(BAD_CALL | LLAMA_CPP), "--tools", save("tools.json", [WEATHER, ORDER]))
    assert errors == [("BAD_ARGUMENTS", "model")]


def test_tools_in_the_wrong_shape_are_the_requests_fault(fake, probe, save):
    flat = {"type": "function", **WEATHER["function"]}
    _, errors = probe(fake(TEXT), save("ask.json", REQUEST | {"tools": [flat]}))
    assert errors == [("NO_TOOL_CALL", "client")]


@pytest.mark.parametrize("words", [[], ["--repeat", 2]])
def test_an_mcp_listing_is_converted_and_one_of_its_tools_is_asked_for(cli, fake, save, words):
    server = fake(completion(calls=[call('{"id": "123456"}', "get_order")]))
    listing = save("tools.json", {"result": {"tools": [ORDER]}})
    assert cli("tool-probe", "--base-url", server.url, "--model", "m", "--tools", listing, *words).status == 0
    sent = server.posts[0].json
    assert sent["tools"][0]["function"]["parameters"] == ORDER["inputSchema"]
    assert "get_order" in sent["messages"][0]["content"]
    assert "weather" not in sent["messages"][0]["content"]
