"""Files of recorded traffic, in every command that reads them."""

import base64
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from iqprobe.inputs.find import find_inputs, load_replies
from iqprobe.store.runs import RunStore
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, call, completion, encode, streamed

URL = "https://llm.example/v1/chat/completions"
COOKIE = "d41d8cd98f00b204e9800998ecf8427e"


def har_entry(body, request=REQUEST, url=URL, method="POST", status=200):
    headers = [{"name": "Cookie", "value": f"session={COOKIE}"}]
    content = {"text": base64.b64encode(body).decode(), "encoding": "base64"} if body else {"size": 90}
    return {
        "request": {"method": method, "url": url, "headers": headers, "postData": {"text": json.dumps(request)}},
        "response": {"status": status, "headers": [{"name": "Set-Cookie", "value": f"a={COOKIE}"}], "content": content},
    }


def har(*entries):
    return {"log": {"version": "1.2", "entries": entries}}


def lines(*values):
    return b"\n".join(value if isinstance(value, bytes) else encode(value) for value in values)


@pytest.fixture
def traffic(save):
    others = [
        har_entry(b"<html>", method="GET"),
        har_entry(b"{}", {"text": "hi"}, "https://chat.example/rooms/1/messages"),
        har_entry(b"{}", url="https://llm.example/v1/messages/count_tokens"),
    ]
    return save("t.har", har(*others, har_entry(encode(GOOD_CALL)), har_entry(encode(BAD_CALL))))


def test_a_har_file_gives_a_result_for_each_model_request(cli, traffic):
    done = cli("parse-check", traffic, "--json")
    found = [(line["source"], line["form"], line["place"], line["ok"], line["skipped"]) for line in done.lines]
    assert found == [("t.har#1", "HAR file", "entry 4", True, []), ("t.har#2", "HAR file", "entry 5", False, [])]
    shown = cli("parse-check", traffic).out
    assert "HAR file, entry 4" in shown and "2 inputs: 1 passed, 1 failed" in shown


def test_a_number_picks_one_exchange(cli, traffic, fake):
    assert cli("diff", "t.har#1", "t.har#2").status == 1
    assert "BAD_ARGUMENTS" in cli("report", "t.har#2").out
    assert "from 1 to 2" in cli("parse-check", "t.har#3").out
    server = fake(GOOD_CALL)
    assert "t.har#1" in cli("tool-probe", traffic, "--base-url", server.url).err
    assert cli("tool-probe", "t.har#2", "--base-url", server.url).status == 0


def test_shrink_starts_from_an_exchange_or_a_bare_request(cli, traffic, fake, save):
    curl = save("c.sh", f"curl {URL} -d '{json.dumps(REQUEST)}'")
    for source in ("t.har#2", curl):
        done = cli("shrink", source, "--base-url", fake(BAD_CALL).url, "--json")
        assert (done.status, done.json["code"]) == (0, "BAD_ARGUMENTS")


def test_cookies_are_masked_wherever_they_appear(cli, save):
    save("t.har", har(har_entry(encode(completion(f"{COOKIE} <tool_call>", finish="tool_calls")))))
    printed = cli("parse-check", "t.har", "--save").out + cli("report", "t.har").out
    stored = [path.read_text("utf-8") for path in Path("failures").glob("*.json")]
    assert stored and COOKIE not in printed + "".join(stored)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (har(har_entry(b"")), "no reply"),
        (har(har_entry(b"x", method="GET")), "no request to a model"),
        (json.dumps(har(har_entry(b"x")))[:-9], "damaged HAR"),
        ("interactions:\n- &a [1]\n- &b [*a, *a]\n- [*b, *b]\n", "alias"),
        ("interactions:\n- " + "[" * 300 + "]" * 300, "nested"),
        ("interactions:\n- {", "not valid YAML"),
    ],
)
def test_a_capture_with_nothing_to_judge_is_untested(cli, save, content, said):
    done = cli("parse-check", save("capture", content))
    assert done.status == 2 and said in done.out


def cassette(key, request, response):
    return {key: [{"request": {"method": "post", "uri": URL, "body": request}, "response": response}]}


SENT, OK, ZIPPED = json.dumps(REQUEST), {"code": 200}, gzip.compress(encode(GOOD_CALL))
RUBY = cassette("http_interactions", {"string": SENT}, {"status": OK, "body": {"string": encode(GOOD_CALL)}})


@pytest.mark.parametrize(
    "content",
    [
        yaml.dump(cassette("interactions", SENT, {"status": OK, "body": {"string": ZIPPED}})),
        yaml.dump(cassette("interactions", SENT.encode(), {"status_code": 200, "content": json.dumps(GOOD_CALL)})),
        f"```yaml\n{yaml.dump(RUBY)}```\n",
        "---\n" + yaml.dump(RUBY).replace("!!binary", "!binary"),
        cassette("http_interactions", {"string": SENT}, {"body": {"base64_string": base64.b64encode(ZIPPED).decode()}}),
    ],
)
def test_each_layout_of_cassette(cli, save, content):
    result = cli("parse-check", save("cassette", content), "--json").json
    assert (result["form"], result["findings"], result["skipped"]) == ("VCR cassette", [], [])
    assert result["calls"][0]["args"] == {"city": "杭州"}


def test_each_json_line_is_judged_alone(cli, save):
    pair = {"request": REQUEST, "response": json.dumps(completion(calls=[call(name="other")]))}
    done = cli("parse-check", save("a.jsonl", lines(GOOD_CALL, b'{"cut', {"level": "info"}, pair, TEXT)), "--json")
    codes = [[finding["code"] for finding in line["findings"]] for line in done.lines]
    assert codes == [[], ["BAD_INPUT"], ["UNKNOWN_TOOL"], []]


def test_batch_output(cli, save):
    message = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Hi"}]}
    refusal = {"type": "error", "error": {"type": "invalid_request_error", "message": "something is wrong"}}
    output = lines(
        {"custom_id": "a", "response": {"status_code": 200, "body": GOOD_CALL}, "error": None},
        {"custom_id": "b", "response": {"status_code": 401, "body": {"error": {"message": "no"}}}, "error": None},
        {"custom_id": "c", "response": None, "error": {"code": "batch_expired", "message": "too late"}},
        {"custom_id": "d", "result": {"type": "succeeded", "message": message | {"stop_reason": "end_turn"}}},
        {"custom_id": "e", "result": {"type": "errored", "error": refusal}},
        {"custom_id": "f", "result": {"type": "canceled"}},
    )
    done = cli("parse-check", save("out.jsonl", output), "--json")
    codes = [[finding["code"] for finding in line["findings"]] for line in done.lines]
    assert codes == [[], ["AUTH_FAILED"], ["BAD_INPUT"], [], ["ERROR_IN_BODY"], ["BAD_INPUT"]]
    assert done.lines[0]["place"] == "line 1, custom_id a"


@pytest.mark.parametrize(("kept", "comment"), [(1 << 20, ""), (20, "The body was truncated.")])
def test_a_body_that_the_recorder_cut_is_no_fault(cli, save, kept, comment):
    entry = har_entry(b"")
    entry["response"]["content"] = {"text": '{"choices": "'.ljust(kept), "size": 2 << 20, "comment": comment}
    assert cli("parse-check", save("t.har", har(entry))).status == 2


def test_a_damaged_line_spoils_neither_a_report_nor_the_mock(cli, save):
    save("t.jsonl", f'{json.dumps(GOOD_CALL)}\n{{"choices": [\n')
    assert [source for source, _ in load_replies(find_inputs(["t.jsonl"], RunStore(Path("runs"))))] == ["t.jsonl#1"]
    assert "2 exchanges" in cli("report", "t.jsonl").out


def test_the_mock_gets_only_exchanges_that_have_a_reply(save):
    save("t.har", har(har_entry(b""), har_entry(encode(GOOD_CALL))))
    ((source, exchange),) = load_replies(find_inputs(["t.har"], RunStore(Path("runs"))))
    assert (source, exchange.body, exchange.request) == ("t.har#2", encode(GOOD_CALL), REQUEST)


@pytest.mark.parametrize("order", [1, -1])
def test_a_stream_is_compared_with_the_unstreamed_reply(cli, save, order):
    files = [save("plain.json", GOOD_CALL), save("s.sse", streamed(completion(calls=[call("{}")])))][::order]
    done = cli("parse-check", *files, "--request", save("r.json", REQUEST | {"stream": True}), "--json")
    plain, stream = done.lines[::order]
    assert plain["findings"] == [] and stream["findings"][0]["code"] == "STREAM_DIVERGES"
    assert "STREAM_DIVERGES" not in cli("parse-check", *files).out  # nothing shows that they answer one request


def test_a_plain_body_loads_no_other_reader(save):
    command = [sys.executable, "-v", "-m", "iqprobe", "parse-check", save("a.json", GOOD_CALL)]
    imported = subprocess.run(command, capture_output=True, text=True, cwd=Path.cwd(), check=True).stderr
    assert "plain_body" in imported and "inputs.printed" not in imported


@pytest.mark.parametrize("as_text", [False, True])
def test_the_true_bytes_are_judged_and_masked_only_when_shown(cli, save, monkeypatch, as_text):
    key = "sk-madeup-5c4b3a29187f6e5d4c3b"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    schema = {"type": "object", "properties": {"key": {"type": "string", "pattern": "^sk-[a-z0-9-]+$"}}}
    tools = save("tools.json", [{"type": "function", "function": {"name": "log_in", "parameters": schema}}])
    if as_text:
        words = [
            save("out.txt", f'<tool_call>{{"name": "log_in", "arguments": {{"key": "{key}"}}}}</tool_call>'),
            "--text",
        ]
    else:
        call = {"id": "c1", "type": "function", "function": {"name": "log_in", "arguments": json.dumps({"key": key})}}
        words = [save("reply.json", completion(finish="tool_calls", tool_calls=[call]))]
    done = cli("parse-check", *words, "--request", tools)
    assert done.status == 0 and "log_in" in done.out and key not in done.out
