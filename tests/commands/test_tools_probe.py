"""`tools --probe` gives a row for each tool."""

import json

import pytest

from tests.support.bodies import call, completion
from tests.support.server import Answer

LLAMA_CPP = {"system_fingerprint": "b9000-abc123"}


def tool(name, **schema):
    properties = {"text": {"type": "string", "description": "写什么 <here>\n", **schema}}
    inputs = {"type": "object", "properties": properties, "required": ["text"]}
    return {"name": name, "description": f'The {name} one\'s "purpose".', "inputSchema": inputs}


TOOLS = [
    tool("sound"),
    tool("refused"),
    tool("detail_lost", enum=["hi", "farewell"]),
    tool("unrendered"),
    tool("patterned", pattern=r"^\d+$"),
    tool("miscalled"),
]


def server(seen, renders=True):
    if seen.method == "GET" or ("chat" not in seen.path and not renders):
        return Answer({"error": "no such route"}, 404)
    function = seen.json.get("tools", [{"function": {"name": ""}}])[0]["function"]
    name = function["name"]
    if seen.path == "/apply-template":
        return {"prompt": "Say hello." + ("" if name == "unrendered" else json.dumps(function).replace("farewell", ""))}
    if name == "refused":
        return Answer({"error": {"message": "JSON schema conversion failed"}}, 400)
    if name in ("", "unrendered"):
        return completion("Hello.") | LLAMA_CPP
    return completion(calls=[call("{}" if name == "miscalled" else '{"text": "hi"}', name)]) | LLAMA_CPP


@pytest.fixture
def probe(cli, save):
    return lambda endpoint, *words, tools=TOOLS: cli(
        "tools", save("tools.json", tools), "--probe", "--base-url", endpoint.url, "--model", "m", *words
    )


def rows(done):
    return {
        row["name"]: (
            row["accepted"],
            row["reaches_prompt"],
            row["valid_call"],
            *[found[key] for found in row["findings"][:1] for key in ("code", "layer")],
        )
        for row in done.json["probes"]
    }


def test_each_tool_has_its_own_row(fake, probe):
    endpoint = fake(server, get=server)
    done = probe(endpoint, "--json")
    assert rows(done) == {
        "sound": (True, True, True),
        "refused": (False, None, None, "SCHEMA_REJECTED", "server"),
        "detail_lost": (True, False, True, "TOOLS_IGNORED", "template"),
        "unrendered": (True, False, False, "TOOLS_IGNORED", "template"),
        "patterned": (True, True, False, "TOOL_KEYWORD_UNSUPPORTED", "client"),
        "miscalled": (True, True, False, "ARG_MISSING_REQUIRED", "model"),
    }
    assert (done.status, done.json["requests"]) == (1, len(endpoint.seen))
    assert f"takes {sum('chat' in seen.path for seen in endpoint.posts)} chat requests" in done.err


def test_the_table_and_the_stored_run(cli, fake, probe):
    done = probe(fake(server, get=server))
    assert ["detail_lost", "yes", "NO", "yes"] in [line.split() for line in done.out.splitlines()]
    assert "detail_lost: the prompt lacks the allowed value farewell" in done.out
    assert "2 of 6 tools can be used" in done.out
    assert "SCHEMA_REJECTED" in cli("show", "last").out


def test_a_prompt_that_is_not_shown_is_not_called_whole(fake, probe):
    done = probe(fake(lambda seen: server(seen, renders=False), get=server), "--json")
    assert rows(done)["sound"] == (True, None, True)
    assert "iqprobe doctor" in done.json["probes"][-1]["findings"][0]["doubt"]


@pytest.mark.parametrize("most", range(1, 8))
def test_max_requests(fake, probe, most):
    endpoint = fake(server, get=server)
    done = probe(endpoint, "--json", "--max-requests", most, tools=[tool(f"sound{number}") for number in range(5)])
    assert (len(endpoint.seen), done.status, done.codes) == (most, 2, ["OVER_LIMIT"])
    assert rows(done)["sound4"] == (None, None, None)


def test_an_endpoint_that_refuses_everything_refuses_no_tool(fake, probe):
    endpoint = fake(Answer({"error": {"message": "Invalid API key"}}, 401))
    done = probe(endpoint, "--json")
    assert (done.status, done.codes[0], len(endpoint.seen)) == (2, "AUTH_FAILED", 1)
    assert set(rows(done).values()) == {(None, None, None)}
