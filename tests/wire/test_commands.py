"""The commands on every protocol, against a scripted server."""

import asyncio
import json
from pathlib import Path

import httpx
import pytest

from iqprobe.serve.mock import Mock
from iqprobe.store.failures import load_failure
from iqprobe.wire.protocols import PROTOCOLS
from tests.wire.replies import CALLS, MODES, NAMES, reply

ROUTES = {
    "openai-chat": ("/v1", "/chat/completions", "authorization"),
    "openai-responses": ("/v1", "/responses", "authorization"),
    "anthropic": ("/v1", "/messages", "x-api-key"),
    "ollama": ("/api", "/chat", "authorization"),
    "gemini": ("/v1beta", "/models/m:generateContent", "x-goog-api-key"),
}


@pytest.mark.parametrize("name", NAMES)
def test_any_form_of_the_base_url_reaches_the_route_with_the_key(name, cli, fake, monkeypatch):
    monkeypatch.setenv("IQPROBE_API_KEY", "key-0123456789abcdef")
    server = fake(reply(name, False, "Hello."), get=PROTOCOLS[name].model_list(["m"]))
    version, route, header = ROUTES[name]
    for path in ("", "/", version):
        assert cli("ping", "--base-url", server.root + path, "--protocol", name).status == 0
    assert cli("ping", "--base-url", server.root + version + route).status == 0
    assert [seen.path for seen in server.posts] == [version + route] * 4
    assert all(seen.headers[header].endswith("key-0123456789abcdef") for seen in server.seen)


@pytest.mark.parametrize(("name", "stream"), MODES)
def test_a_failure_is_archived_and_sent_again_as_it_was(name, stream, cli, fake):
    comparisons = [reply(name, False, "No idea.")] if stream else []  # a failed stream is asked for again, unstreamed
    failed = reply(name, stream, "No idea.")
    server = fake(failed, *comparisons, failed, reply(name, stream, calls=CALLS))
    where = ("--base-url", server.root, "--model", "m", "--json")
    done = cli("tool-probe", *where, "--protocol", name, "--name", "a", *["--stream"] * stream)
    assert done.codes == ["NO_TOOL_CALL"]
    failure = done.json["failure"]
    assert cli("parse-check", failure, "--json").codes == ["NO_TOOL_CALL"]
    verdicts = [cli("rerun", failure, *where, "--repeat", 1).lines[0] for _ in range(2)]
    assert [(each["verdict"], each["edited"]) for each in verdicts] == [("reproduced", False), ("fixed", False)]
    assert cli("tool-probe", failure, *where, "--name", "b").status == 0
    first, sent_again = server.posts[0], server.posts[1 + len(comparisons) :]
    assert [(seen.path, seen.json) for seen in sent_again] == [(first.path, first.json)] * 3
    assert (cli("diff", "a", "b").status, cli("diff", "a", failure).status) == (1, 0)


@pytest.mark.parametrize("name", NAMES)
def test_the_mock_lists_its_model_and_replays_by_request(name, cli, fake):
    body, protocol = reply(name, True, "No idea."), PROTOCOLS[name]
    server = fake(body)
    done = cli("tool-probe", "--base-url", server.root, "--model", "m", "--protocol", name, "--stream", "--json")
    mock = Mock([("a", load_failure(Path(done.json["failure"])).exchange)])

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(mock), base_url="http://mock") as client:
            listing = await client.get(protocol.version + protocol.models_route)
            return listing.json(), await client.post(server.posts[0].path, content=server.posts[0].body)

    listing, replayed = asyncio.run(ask())
    assert (protocol.listed_models(listing), replayed.content) == (["m"], body)


def test_gemini_has_its_model_and_mode_in_the_url(cli, fake, save):
    server = fake(reply("gemini", False, calls=CALLS))
    native = {"contents": [{"parts": [{"text": "Hi"}]}]}
    done = cli(
        "tool-probe", save("p.json", native), "--base-url", server.root, "--model", "models/g", "--stream", "--json"
    )
    assert (server.posts[0].path, server.posts[0].json) == ("/v1beta/models/g:streamGenerateContent?alt=sse", native)
    assert "STREAM_MODE_MISMATCH" in done.codes


def test_a_stream_in_the_wrong_framing_is_no_pass(cli, fake):
    lines = reply("openai-chat", True, "Hello there.").replace(b"data: ", b"")
    assert cli("ping", "--base-url", fake(lines).url, "--stream", "--json").codes == ["SSE_MALFORMED"]


def test_a_reply_in_another_protocol_is_no_pass(cli, fake):
    done = cli("ping", "--base-url", fake(reply("ollama", False, "Hello.")).url, "--json")
    assert done.codes == ["NO_MESSAGE_PATH"]
    assert "--protocol ollama" in json.dumps(done.json)
