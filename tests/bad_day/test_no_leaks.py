import base64
import gzip
import json
import time
from pathlib import Path

import pytest

from iqprobe.store import masking
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, WEATHER, call, completion, encode, streamed
from tests.support.server import Answer, Raw

KEY = "sk-planted/Zq81xw44Tt"
TAIL = b"Zq81xw44Tt"  # what any spelling of the key has


def plant(place, url, monkeypatch):
    """The options that send the key from this place."""
    quoted = KEY.replace("/", "%2F")
    if place == "environment":
        monkeypatch.setenv("IQPROBE_API_KEY", KEY)
    return {
        "environment": ["--base-url", url],
        "header": ["--base-url", url, "--header", f"X-Gateway-Token: {KEY}"],
        "cookie": ["--base-url", url, "--header", f"Cookie: theme=dark; sid={KEY}"],
        "path": ["--base-url", url.replace("/v1", f"/{quoted}/v1")],
        "query": ["--base-url", f"{url}?key={quoted}"],
        "user part": ["--base-url", url.replace("//", f"//me:{quoted}@")],
    }[place]


def echo(seen):
    """A fault that quotes the whole request, and the key in the clear."""
    said = f"{KEY} {seen.path} {seen.headers}"
    reply = completion(said, [call(f"oops {said}")])
    body = streamed(reply, size=len(said)) if seen.body and seen.json.get("stream") else encode(reply)
    return Answer(body, 200, {"x-echo": KEY, "server": KEY, "set-cookie": KEY})


def everything(outputs):
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    return b"".join([*files, *((done.out + done.err).encode() for done in outputs)])


@pytest.mark.parametrize("place", ["environment", "header", "cookie", "path", "query", "user part"])
def test_no_command_lets_a_key_out(cli, fake, sending, monkeypatch, place):
    server = fake(echo, get=echo)
    outputs = [
        cli(*sending, *plant(place, server.url, monkeypatch), "--model", "m", *form) for form in ([], ["--json"])
    ]
    basic = base64.b64encode(f"me:{KEY}".encode())
    assert any(form in str(server.posts[0]).encode() for form in (TAIL, basic))
    # What follows must be safe even in a process that never knew the key.
    monkeypatch.delenv("IQPROBE_API_KEY", raising=False)
    monkeypatch.setattr(masking, "_protected", masking._Protected())
    for words in (["show"], ["show", "last"], ["parse-check", "runs", "--save"], ["rerun", "failures", "--junit", "j"]):
        outputs.append(cli(*words))
    outputs += [cli("report", "last"), cli("report", "last", "--html", "page.html")]
    assert TAIL not in everything(outputs) and basic not in everything(outputs)


def in_two_pieces(connection):
    body = encode(completion(f"Your key is {KEY}."))
    cut = body.index(TAIL) + 2
    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + body[:cut])
    time.sleep(0.1)
    connection.sendall(body[cut:])


@pytest.mark.parametrize(
    "answer",
    [
        Raw(in_two_pieces),
        encode(completion(KEY)).replace(b"/", b"\\/"),
        Answer(gzip.compress(encode(completion(KEY))), 200, {"content-encoding": "gzip"}),
        Answer({"error": {"message": f"Incorrect API key: {KEY}"}}, 401),
    ],
    ids=["split between reads", "escaped", "compressed", "in a refusal"],
)
def test_an_echo_in_any_form_is_masked(cli, fake, monkeypatch, answer):
    probe = cli("tool-probe", *plant("environment", fake(answer).url, monkeypatch))
    monkeypatch.delenv("IQPROBE_API_KEY")
    monkeypatch.setattr(masking, "_protected", masking._Protected())
    shown = cli("show", "last")
    assert "*" * 10 in shown.out and TAIL not in everything([probe, shown])


@pytest.mark.parametrize("live", [True, False], ids=["sent", "saved"])
def test_a_key_spelled_over_several_events_is_masked(cli, fake, monkeypatch, live):
    body = streamed(completion(f"It is {KEY}.", [call(f"oops {KEY}")]), size=3)
    endpoint = plant("environment", fake(body).url, monkeypatch)
    if live:
        cli("tool-probe", "--stream", *endpoint)
    else:
        cli("parse-check", "--save", stdin=body)
    stores = ["failures", "runs"] if live else ["failures"]
    monkeypatch.delenv("IQPROBE_API_KEY")
    monkeypatch.setattr(masking, "_protected", masking._Protected())
    later = cli("parse-check", *stores, "--json")
    assert [line["text"] for line in later.lines] == [f"It is {'*' * len(KEY)}."] * len(stores)
    assert TAIL not in everything([later])


def test_a_key_in_a_saved_body_is_not_archived(cli, save, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    done = cli("parse-check", "--save", stdin=encode(completion(calls=[call("x" * 390 + KEY + "y" * 900)])))
    assert done.status == 1 and KEY[:9].encode() not in everything([done])


@pytest.mark.parametrize("placeholder", ["EMPTY", "ollama", "none", "x", "1234", "not-needed", "sk-no-key-required"])
def test_a_placeholder_does_not_corrupt_the_body(cli, fake, monkeypatch, placeholder):
    monkeypatch.setenv("IQPROBE_API_KEY", placeholder)
    body = encode(completion(f"The tank is {placeholder}."))
    cli("ping", "--base-url", fake(body).url)
    assert cli("show", "last", "--raw").raw == body


def test_a_strangers_failure_file_draws_nothing_and_writes_nowhere(cli, fake, save, home, monkeypatch):
    theirs, mine = fake(GOOD_CALL), fake(BAD_CALL)
    monkeypatch.setenv("IQPROBE_API_KEY", KEY)
    stored = {"raw_output": json.dumps(BAD_CALL), "prompt": "Hi", "tool_schema": [WEATHER], "url": theirs.url}
    stored |= {"error": "../../escape: x", "model": "../../escape", "timestamp": "../../escape", "base_url": theirs.url}
    save("deep/er/f.json", stored)
    monkeypatch.chdir("deep/er")
    for command in ("rerun", "tool-probe", "shrink"):
        assert cli(command, "f.json").status == 2
        cli(command, "f.json", "--base-url", mine.url)
    cli("parse-check", "f.json", "--save")
    assert mine.posts and not theirs.seen
    assert not [path for path in home.rglob("*") if "escape" in path.name]
    assert [path.name for path in (*home.iterdir(), *(home / "deep").iterdir())] == ["deep", "er"]


@pytest.mark.parametrize("name", ["../out", "a/b", "a:b", "CON", "nul.txt", "dot.", "last"])
def test_a_runs_name_stays_in_the_store_and_is_legal_on_windows(cli, fake, name):
    server = fake(GOOD_CALL)
    assert cli("ping", "--base-url", server.url, "--name", name).status == 2 and not server.seen


def test_a_remote_ref_is_never_fetched(cli, fake, save):
    host = fake(b"", get={"type": "integer"})
    save("local.json", {"type": "integer"})
    for target in (f"{host.root}/schema.json", Path("local.json").resolve().as_uri()):
        schema = {"type": "object", "properties": {"city": {"$ref": target}}}
        save(
            "q.json",
            REQUEST | {"tools": [{"type": "function", "function": {"name": "get_weather", "parameters": schema}}]},
        )
        done = cli("parse-check", save("r.json", GOOD_CALL), "--request", "q.json", "--json")
        assert done.codes == [] and any("get_weather" in check for check in done.json["skipped"])
        cli("tools", "q.json")
    assert not host.seen
