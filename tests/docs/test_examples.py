"""Run the manual's examples, each page's in order, among the files and the server that they speak of."""

import doctest
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.docs.pages import PAGES, ROOT, blocks, commands, read
from tests.doctor.standin import HERMES, VALUE, StandIn, write_call
from tests.inputs.test_files import har, har_entry
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, call, completion, encode, streamed
from tests.templates.made import TAG_CALL, template

PARSER_IS_OFF = ("README.md", "docs/bug-reports.md")
SERVING = ("proxy", "mock")
INTERACTION = {
    "request": {"method": "POST", "uri": "https://llm.example.com/v1/chat/completions", "body": json.dumps(REQUEST)},
    "response": {"status": {"code": 200}, "headers": {}, "body": {"string": json.dumps(GOOD_CALL)}},
}
MCP_SERVER = shlex.join([sys.executable, str(ROOT / "tests/support/mcp_server.py"), "sound"])
MCP_TOOL = {
    "name": "search_files",
    "description": "Search files.",
    "inputSchema": {"type": "object", "properties": {"globs": {"type": "array"}}, "required": ["glob"]},
}


def server_for(page):
    weather = StandIn(parses=page not in PARSER_IS_OFF)

    def answer(seen):
        if seen.path.endswith("/messages"):
            used = {"type": "tool_use", "id": "call_1", "name": "get_weather", "input": {"city": "Hangzhou"}}
            return {"type": "message", "role": "assistant", "content": [used], "stop_reason": "tool_use"}
        body = seen.body.decode()
        if "track_order" in body:
            value = VALUE.search(body)
            reply = completion(value[0]) if value else completion(calls=[call('{"order_id": "4"}', "track_order")])
            return streamed(reply) if seen.json.get("stream") else reply
        return GOOD_CALL if "杭州" in body else weather(seen)

    return answer


@pytest.fixture
def folder(cli, fake, save):
    shutil.copytree(ROOT / "payloads", "payloads")
    weather = json.loads(Path("payloads/weather.json").read_text(encoding="utf-8"))
    leaked = completion(write_call(HERMES, "get_weather", {"city": "Hangzhou"}))
    typed = {"prompt": weather["messages"], "tool_schema": weather["tools"]}
    save("failures/call-in-content.json", typed | {"raw_output": json.dumps(leaked)})
    save("reply.json", BAD_CALL)
    save("response.json", GOOD_CALL)
    save("request.json", REQUEST)
    save("requests.jsonl", b"".join(encode(weather | {"seed": seed}) + b"\n" for seed in range(20)))
    save("results.json", {"get_weather": "Sunny"})
    save("mcp-tools.json", {"tools": [MCP_TOOL]})
    save("my-prompt.txt", "<|open|>user\n杭州天气？<|end|>\n")
    save("chat_template.jinja", template())
    save("IQuest-Q1.jinja", template("tool_call>", "iquest_tool_call>", call=TAG_CALL))
    strict = "{% if m.role == 'system' and not loop.first %}{{ raise_exception('System first.') }}{% endif %}"
    save("Qwen3.5-4B.jinja", template("{%- if m.role == 'assistant' %}", strict + "{%- if m.role == 'assistant' %}"))
    save("session.har", har(*(har_entry(encode(body)) for body in (GOOD_CALL, GOOD_CALL, BAD_CALL))))
    save("cassette.yaml", yaml.safe_dump({"interactions": [INTERACTION]}))
    save("error.txt", "openai.BadRequestError: Error code: 400 - {'error': {'message': 'tools must not be empty'}}")
    save("copied-curl.sh", f"curl https://llm.example.com/v1/chat/completions -d '{json.dumps(REQUEST)}'")
    save("plain.json", GOOD_CALL)
    save("stream.sse", streamed(GOOD_CALL))
    save("tools.json", REQUEST["tools"])
    for model in ("MODEL_FOLDER", "path/to/model", "granite-4.0-350m", "Qwen3-0.6B", "IQuest-Q1"):
        save(f"{model}/chat_template.jinja", template())
    cli("tool-probe", "requests.jsonl", "--repeat", 2, "--name", "vendor", "--base-url", fake(BAD_CALL).url)


def serves(spawn, words):
    words = [*words[: words.index("--port")], "--port", 0] if "--port" in words else [*words, "--port", 0]
    process = spawn(*words, stderr=subprocess.STDOUT)
    listening = any(b"http://127.0.0.1:" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    return listening


@pytest.mark.parametrize("page", [page for page in PAGES if list(commands(page))])
def test_commands_give_the_verdict_and_codes_shown(cli, spawn, fake, folder, monkeypatch, page):
    url = fake(server_for(page)).url
    monkeypatch.setenv("IQPROBE_BASE_URL", url)
    Path("iqprobe.toml").write_text(f'[endpoints.local]\nbase_url = "{url}"\n')
    if page == "docs/commands.md":  # a reference, whose examples build on the checklist's
        for name in ("run1", "run2"):
            cli("tool-probe", "--name", name)
    for line, shown in sorted(commands(page), key=lambda example: example[0].startswith(SERVING)):
        words = shlex.split(re.sub(r"http://\S+", url, re.split(" [>#]", line)[0]))
        for option, value in (("--mcp", MCP_SERVER), ("--python", sys.executable)):
            if option in words:
                words[words.index(option) + 1] = value
        if words[0] in SERVING:
            assert serves(spawn, words), line
            continue
        if words[0] == "shrink" and not Path(words[1]).exists():
            cli("tool-probe", "--base-url", faulty := fake(BAD_CALL).url, "--failures", "more")
            next(Path("more").glob("*.json")).rename(words[1])
            words += ["--base-url", faulty]
        if words[:2] == ["show", "last"]:
            cli("tool-probe")
        done = cli(*words)
        assert done.status in (0, 1), f"{line}\n{done.out}{done.err}"
        for pattern in (r"^([A-Z]{4,})  ", r"^([A-Z_]{8,}): "):
            assert set(re.findall(pattern, shown, re.M)) <= set(re.findall(pattern, done.out, re.M)), line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python(page):
    examples = doctest.DocTestParser().get_doctest(read(page).replace("\n```", "\n\n```"), {}, page, page, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted and not outcome.failed


def test_the_endpoints_file(cli, fake, save):
    (settings,) = blocks("docs/endpoints.md", "toml")
    server = fake(completion("Hello."))
    save("iqprobe.toml", settings.replace("http://localhost:8000/v1", server.url))
    assert cli("ping", "--endpoint", "local").status == 0 and server.posts[0].json["model"] == "IQuest-Q1"


def test_the_failure_typed_by_hand(cli, save):
    (typed,) = blocks("docs/formats.md", "json")
    assert cli("parse-check", save("typed.json", typed), "--json").codes == ["NO_MESSAGE_PATH"]


def test_the_dialect_row(cli, save):
    save("iqprobe.toml", blocks("docs/dialects.md", "toml")[0])
    output = "<mull>Hm.</mull><act>get_weather<slot>city</slot><fill>Oslo</fill></act>"
    result = cli("parse-check", "--text", "--json", stdin=output).json
    assert (result["reasoning"], result["calls"][0]["args"]) == ("Hm.", {"city": "Oslo"})
