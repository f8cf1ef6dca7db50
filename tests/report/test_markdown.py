import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from iqprobe.store.signatures import SignatureDropper
from iqprobe.wire.protocols import PROTOCOLS
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, WEATHER, call, completion, encode, sse
from tests.support.server import Answer

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
NASTY = (
    'it\'s "$(touch pwned)" `touch pwned` !! \\ \nJSON\n```\n`````\n<img src=x> [a](b) @all \x1b[2J\x9b\u202e 杭州\t'
)
SECRET = "T3JnLTEyMzQ1Njc4/OTBhYmNkZWY+Zw=="


def asking(prompt):
    return REQUEST | {"messages": [{"role": "user", "content": prompt}]}


def run_curl(markdown, **variables):
    (command,) = [token.content for token in MarkdownIt().parse(markdown) if token.info == "sh"]
    return subprocess.run(["sh"], input=command.encode(), env=os.environ | variables, capture_output=True, check=True)


@pytest.fixture
def probed(cli, save):
    def probe(url, request=REQUEST, *words):
        payload = save("payload.json", encode(request))
        return cli("tool-probe", payload, "--base-url", url, "--name", "one", "--json", *words).json["failure"]

    return probe


def test_it_has_what_a_maintainer_asks_for(cli, fake, probed):
    failure = probed(fake(BAD_CALL | {"system_fingerprint": "b7000-abc123"}).url)
    for source in (failure, "one", "last"):
        done = cli("report", source)
        assert done.status == 0 and done.out.startswith("# `BAD_ARGUMENTS` with `m`\n")
        for part in ("llama.cpp (b7000-abc123)", "\nBAD_ARGUMENTS: ", "^~~~", "curl ", "holds the request's prompt"):
            assert part in done.out
    assert cli("report", failure, "-o", "out/bug.md").out == ""
    assert Path("out/bug.md").read_text() == cli("report", failure, "--json").json["markdown"]


@needs_curl
@pytest.mark.parametrize("prompt", [NASTY, NASTY * 20_000], ids=["quoting", "megabytes"])
def test_the_command_sends_the_same_request(cli, fake, probed, prompt):
    server = fake(BAD_CALL)
    done = run_curl(cli("report", probed(server.url, asking(prompt))).out)
    assert json.loads(done.stdout) == BAD_CALL and server.posts[1].json == server.posts[0].json
    assert not Path("pwned").exists()


@needs_curl
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_keys_become_variables(cli, fake, probed, monkeypatch, protocol):
    monkeypatch.setenv("IQPROBE_API_KEY", "sk-planted-1234")
    server = fake(Answer({"error": {"message": "oops sk-planted-1234"}}, 500))
    failure = probed(server.url + "?api-version=2&home=planted-5678", REQUEST, "--protocol", protocol)
    for source in (failure, "one"):
        markdown = cli("report", source).out
        assert "planted" not in markdown
        run_curl(markdown, API_KEY="sk-planted-1234", QUERY_HOME="planted-5678")
        first, again = server.posts[0], server.posts[-1]
        assert (again.path, again.json) == (first.path, first.json)
        for name in (PROTOCOLS[protocol].key_header.lower(), *PROTOCOLS[protocol].headers):
            assert again.headers[name] == first.headers[name]


@needs_curl
def test_a_typed_failure_takes_its_address_from_the_reader(cli, fake, save):
    server = fake(BAD_CALL)
    typed = {"raw_output": BAD_CALL, "prompt": "Hi", "tool_schema": [WEATHER], "url": "-o pwned"}
    run_curl(cli("report", save("typed.json", typed)).out, BASE_URL=server.url)
    assert server.posts[0].path == "/v1/chat/completions"
    run_curl(cli("report", save("typed.json", typed | {"url": server.url + "/'$(touch${IFS}pwned)'"})).out)
    assert len(server.posts) == 2 and not Path("pwned").exists()


def test_what_others_wrote_stays_text(cli, fake, probed):
    reply = completion(NASTY, [call(NASTY, NASTY)]) | {"system_fingerprint": NASTY}
    markdown = cli("report", probed(fake(reply).url, asking(NASTY) | {"model": NASTY})).out
    outside_code = re.sub(r"<code.*?</code>", "", MarkdownIt().render(markdown), flags=re.DOTALL)
    assert not re.search("pwned|<img|href|@all", outside_code) and outside_code.count("<h2>") == 3
    assert not re.search("[\x1b\x9b\u202e]", markdown)


@pytest.mark.parametrize(
    "body",
    [
        '{"type": "thinking", "thinking": "hm", "signature": "%s"}',
        'data: {"delta":{"type":"signature_delta","signature":"%s"}}\n\n',
        '{"data": "%s", "type": "redacted_thinking"}',
        '{"reasoning_details": [{"type": "reasoning.encrypted", "data": "%s"}]}',
        '{"functionCall": {}, "thoughtSignature":\n  "%s"}',
        '{"google": {"thought_signature": "%s"}}',
        '{"type": "reasoning", "encrypted_content": "%s',
        '{"error": "upstream said {\\"reasoning_opaque\\": \\"%s\\"}"}',
        "{'signature': '%s'}",
        '{"id": "call_1__thought__%s"}',
    ],
)
@pytest.mark.parametrize("secret", [SECRET, SECRET.replace("/", "\\/").replace("=", "\\u003d")])
def test_signatures_are_dropped_in_every_form(body, secret):
    assert SignatureDropper().drop((body % secret).encode()) == [(body % "[dropped]").encode()]


def test_other_fields_are_left_alone():
    body = encode({"signature": "def f(x)", "image": {"data": SECRET}, "s": {"signature": {"type": "string"}}})
    assert SignatureDropper().drop(body) == [body]


@pytest.mark.parametrize("stream", [False, True])
def test_no_report_holds_a_signature(cli, fake, probed, stream):
    thought = {"type": "thinking", "thinking": "hm", "signature": SECRET}
    history = [*REQUEST["messages"], {"role": "assistant", "content": [thought]}, *REQUEST["messages"]]
    events = [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {}}},
        {"type": "content_block_start", "index": 0, "content_block": thought | {"signature": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": SECRET[::-1]}},
    ]
    answer = sse(*events, done=False) if stream else Answer({"error": {"message": f"bad value {SECRET}"}}, 400)
    request = {"model": "m", "system": "Hi", "max_tokens": 9, "messages": history, "stream": stream}
    for source in (probed(fake(answer).url, request, "--protocol", "anthropic"), "one"):
        cli("report", source, "--html", "page.html", "-o", "bug.md")
        for text in (Path("page.html").read_text(), Path("bug.md").read_text()):
            assert "[dropped]" in text and SECRET[:12] not in text and SECRET[11::-1] not in text


def test_dropping_does_not_change_the_verdict(cli, save):
    schema = {"type": "object", "properties": {"signature": {"enum": ["[dropped]"]}}}
    typed = {"raw_output": completion(calls=[call('{"signature": "x1"}', "sign")]), "prompt": "Sign."}
    done = cli("report", save("typed.json", typed | {"tool_schema": [{"name": "sign", "parameters": schema}]}))
    assert done.out.startswith("# `ARG_INVALID`")


def test_a_run_gives_one_example_of_each_fault(cli, fake, probed):
    server = fake(BAD_CALL, BAD_CALL, GOOD_CALL, completion(calls=[call(name="nope")]), BAD_CALL)
    cli("rerun", probed(server.url), "--base-url", server.url, "--repeat", 4, "--name", "many")
    markdown = cli("report", "many").out
    assert "4 exchanges: 2 with `BAD_ARGUMENTS`, 1 with `UNKNOWN_TOOL`" in markdown
    assert re.findall(r"## Exchange `(\d+)`", markdown) == ["001", "003"]


def test_a_pass_and_bad_input(cli, fake, probed, save):
    probed(fake(GOOD_CALL).url)
    assert cli("report", "one").out.startswith("# No fault found")
    newer = save("newer.json", {"format": 99, "raw_output": ""})
    assert [cli("report", name).status for name in ("missing", newer)] == [2, 2]
    assert cli("report", "one", "--html", "payload.json/page.html").status == 2
