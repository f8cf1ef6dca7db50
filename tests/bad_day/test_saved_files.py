"""A file as people really save it gives the same result as a clean one."""

import codecs
import json

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, WEATHER, encode, streamed

SAVED = {
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n\n") + "\n\n").encode(),
}
TYPED = {
    "comments": lambda value: "// mine\n" + pretty(value).replace("\n", " /* a */ # b\n", 1),
    "trailing commas": lambda value: pretty(value)[:-2] + ",\n" + pretty(value)[-1],
    "Python": repr,
}
PAYLOAD = REQUEST | {"stream": False, "user": None, "parallel_tool_calls": True, "stop": ["it's // no comment"]}
FAILURE = {"raw_output": json.dumps(BAD_CALL), "prompt": REQUEST["messages"], "tool_schema": [WEATHER], "model": None}
FOLDER = "我的 files"


def pretty(value):
    return json.dumps(value, ensure_ascii=False, indent=2)


@pytest.fixture(params=[*SAVED, *TYPED])
def write(request, save):
    def in_this_form(name, value):
        form = request.param
        return save(f"{FOLDER}/{name}", SAVED[form](pretty(value)) if form in SAVED else TYPED[form](value))

    return in_this_form


def test_a_payload_and_a_tool_list(cli, fake, write):
    server = fake(GOOD_CALL)
    payload, tools = write("请求 1.json", PAYLOAD | {"tools": []}), write("tools.json", [WEATHER])
    assert cli("tool-probe", payload, "--tools", tools, "--base-url", server.url).status == 0
    assert server.posts[0].json == PAYLOAD
    assert cli("tools", tools).status == 0


def test_a_failure_file(cli, fake, write):
    failure, server = write("故障.json", FAILURE), fake(GOOD_CALL)
    assert cli("parse-check", failure, "--json").codes == ["BAD_ARGUMENTS"]
    assert cli("rerun", FOLDER, "--base-url", server.url).status == 0
    assert server.posts[0].json == REQUEST


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("body", [pretty(GOOD_CALL), streamed(GOOD_CALL).decode()], ids=["JSON", "stream"])
def test_a_response(cli, save, form, body):
    done = cli("parse-check", save("saved", SAVED[form](body)), "--json")
    assert (done.codes, done.json["calls"][0]["args"]) == ([], {"city": "杭州"})
    assert cli("diff", "saved", save("clean", body), "--values").status == 0


@pytest.mark.parametrize("form", SAVED)
def test_a_jsonl_and_the_config(cli, fake, save, form):
    server = fake(GOOD_CALL)
    save("iqprobe.toml", SAVED[form](f'# 实验室\n[endpoints.lab]\nbase_url = "{server.url}"\n'))
    save("requests.jsonl", SAVED[form]((encode(REQUEST).decode() + "\n") * 3))
    assert cli("tool-probe", "requests.jsonl", "--endpoint", "lab").status == 0
    assert [seen.json for seen in server.posts] == [REQUEST] * 3


@pytest.mark.parametrize("before", ["", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 200 Connection established\r\n\r\n"])
def test_a_response_saved_by_curl_with_its_headers(cli, save, before):
    save("ok", f"{before}HTTP/2 200 \r\ncontent-type: application/json\r\n\r\n".encode() + encode(GOOD_CALL))
    save("refused", f'{before}HTTP/1.1 401 Unauthorized\r\n\r\n{{"error": "no"}}')
    assert cli("parse-check", "ok").status == 0
    assert cli("parse-check", "refused", "--json").codes == ["AUTH_FAILED"]


@pytest.mark.parametrize("text", [repr(GOOD_CALL), repr(encode(GOOD_CALL))])
def test_a_python_repr_is_read_and_named(cli, save, text):
    done = cli("parse-check", save("printed.txt", text))
    assert done.status == 0 and "printed" in done.out.partition("Read as")[2] and '{"city": "杭州"}' in done.out


def test_a_line_in_a_legacy_encoding_is_not_judged(cli, save):
    lines = encode(GOOD_CALL) + b"\n" + encode(GOOD_CALL).decode().encode("gbk")
    done = cli("parse-check", save("replies.jsonl", lines))
    assert done.status == 2 and "line 2 is not UTF-8" in done.out + done.err


def test_a_fenced_request_is_sent_as_a_clean_one(cli, fake, save):
    server = fake(GOOD_CALL)
    for text in (pretty(REQUEST), f"```json\n{pretty(REQUEST)}\n```"):
        assert cli("tool-probe", save("request.json", text), "--base-url", server.url).status == 0
    assert server.posts[0].json == server.posts[1].json


def test_a_payload_in_a_legacy_encoding_is_refused_and_not_garbled(cli, fake, save):
    server = fake(GOOD_CALL)
    done = cli("tool-probe", save("gbk.json", pretty(REQUEST).encode("gbk")), "--base-url", server.url)
    assert done.status == 2 and "gbk.json" in done.err and "UTF-8" in done.err and not server.seen


@pytest.mark.parametrize("form", ["BOM", "PowerShell", "CRLF"])
def test_raw_output(cli, save, form):
    output = "<tool_call>\n<function=get_weather>\n<parameter=city>\n杭\n州\n</parameter>\n</function>\n</tool_call>"
    done = cli("parse-check", "--text", save("output.txt", SAVED[form](output)), "--json")
    assert (done.codes, done.json["calls"][0]["args"]) == ([], {"city": "杭\n州"})


def test_a_carriage_return_that_the_model_wrote_stays(cli, save):
    output = "<tool_call>\n<function=note>\n<parameter=text>\na\r\nb\n</parameter>\n</function>\n</tool_call>"
    assert cli("parse-check", "--text", save("out.txt", output), "--json").json["calls"][0]["args"] == {
        "text": "a\r\nb"
    }


def test_a_jsonl_with_comments(cli, fake, save):
    server, line = fake(GOOD_CALL), encode(REQUEST).decode()
    save("requests.jsonl", f"# mine\n{line}\n// {line}\n")
    assert cli("tool-probe", "requests.jsonl", "--base-url", server.url).status == 0 and len(server.posts) == 1


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("requests.jsonl", pretty([REQUEST] * 2), "one JSON array"),
        ("requests.jsonl", pretty(REQUEST), "one JSON object"),
    ],
    ids=["array", "indented"],
)
def test_a_file_in_another_form_is_named_before_anything_is_sent(cli, fake, save, name, text, cause):
    server = fake(GOOD_CALL)
    done = cli("tool-probe", save(name, text), "--base-url", server.url)
    assert done.status == 2 and cause in done.err and not server.seen
