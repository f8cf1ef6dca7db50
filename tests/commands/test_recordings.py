"""diff, show, explain, mock and demo."""

import json
from pathlib import Path

import httpx
import pytest

from iqprobe.core.catalog import CATALOG
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, call, completion, encode, streamed
from tests.support.server import Answer


@pytest.fixture
def record(cli, fake, save):
    def make(name, reply, request=REQUEST):
        return cli("tool-probe", save("p.json", request), "--base-url", fake(reply).url, "--name", name, "--json")

    return make


def test_diff_takes_names_paths_failures_and_last(cli, record, save):
    record("run1", GOOD_CALL)
    failure = record("run2", completion(calls=[call({"city": "杭州"})])).json["failure"]
    same = cli("diff", "run1", save("r.sse", streamed(completion("Sure.", [call(id="call_9")]))))
    assert same.status == 0 and same.out.endswith("The same parser will read both.\n")
    for other in ("run2", "runs/run2", "last", failure):
        done = cli("diff", "run1", other, "--json")
        assert done.status == 1
        assert [(c["change"], c["before"], c["after"]) for c in done.json["changes"]] == [("type", "string", "object")]


def test_diff_that_cannot_compare_is_exit_2(cli, record):
    record("run1", GOOD_CALL)
    cli("ping", "--base-url", "http://127.0.0.1:1", "--name", "down")
    for words in (["nowhere"], ["down"], ["run1", "--path", "a["], ["run1", "--path", "no.such.field"]):
        done = cli("diff", "run1", *words, "--json")
        assert (done.status, done.json["same"]) == (2, False)


def test_show(cli, record):
    record("first", GOOD_CALL), record("second", BAD_CALL)
    assert [(line["name"], line["outcome"]) for line in cli("show", "--json").lines] == [
        ("second", "BAD_ARGUMENTS"),
        ("first", "ok"),
    ]
    assert "BAD_ARGUMENTS: " in cli("show", "last").out
    assert cli("show", "first", "--raw").raw == encode(GOOD_CALL)
    assert cli("show", "first", "--query", "choices[0].message.tool_calls[0].function.name").json == "get_weather"
    assert cli("show", "third").status == 2


def test_explain(cli):
    assert [line["code"] for line in cli("explain", "--json").lines] == list(CATALOG)
    assert "--tool-call-parser" in cli("explain", "call_in_content").out
    near = cli("explain", "BAD_ARGUMENT")
    assert near.status == 2 and "BAD_ARGUMENTS" in near.err


def test_mock_serves_each_recording_to_its_request_byte_for_byte(record, spawn):
    stream_request, other = REQUEST | {"stream": True}, REQUEST | {"messages": [{"role": "user", "content": "2"}]}
    record("a", TEXT), record("b", streamed(GOOD_CALL), stream_request)
    failure = record("c", Answer(b"\xff not json", 500), other).json["failure"]
    url = json.loads(spawn("mock", "a", "b", failure, "--port", 0, "--json").stdout.readline())["url"]

    def post(request):
        reply = httpx.post(f"{url}/chat/completions", json=request)
        return reply.status_code, reply.content, reply.headers["content-type"]

    assert post(REQUEST) == post(REQUEST | {"model": "mine", "seed": 1}) == (200, encode(TEXT), "application/json")
    assert post(stream_request) == (200, streamed(GOOD_CALL), "text/event-stream")
    assert post(other)[:2] == (500, b"\xff not json")
    assert post({"messages": []})[0] == 404


def test_the_demo_needs_nothing_and_leaves_only_runs(cli, fake, monkeypatch):
    users_own = fake(TEXT)
    for name in ("IQPROBE_BASE_URL", "HTTP_PROXY"):
        monkeypatch.setenv(name, users_own.root)
    monkeypatch.setenv("IQPROBE_MODEL", "mine")
    for _ in range(2):
        done = cli("demo")
        assert done.status == 0
    assert "recordings" in done.out and "--enable-auto-tool-choice" in done.out and "\nREADY" in done.out
    assert done.out.count("\n") < 80
    done = cli("demo", "--checklist")
    assert done.status == 0 and "\nCALL_IN_CONTENT: " in done.out and "\nFIXED" in done.out
    assert [path.name for path in Path().iterdir()] == ["runs"] and not users_own.seen


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "failures").glob("*.json")), ids=lambda p: p.name)
def test_the_example_failures_still_show_their_fault(cli, path):
    assert json.loads(path.read_bytes())["error"].startswith(cli("parse-check", path, "--json").codes[0])
