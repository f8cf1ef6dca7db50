from pathlib import Path

import pytest
from rich.cells import cell_len

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, WEATHER, call, completion, encode, streamed


@pytest.mark.parametrize("arguments", ["city=杭州", '{"city": "杭州",}', "{'city': '杭州'}"])
@pytest.mark.parametrize("form", [encode, streamed])
def test_bad_arguments_are_a_fault_and_are_recovered(cli, save, arguments, form):
    done = cli("parse-check", save("r", form(completion(calls=[call(arguments)]))), "--json")
    (recovered,) = done.json["calls"]
    assert (done.status, done.codes) == (1, ["BAD_ARGUMENTS"])
    assert recovered["args"] == {"city": "杭州"} and recovered["repairs"]


def test_the_span_and_the_caret_are_on_the_offending_bytes(cli, save):
    body = encode(completion("先查一下天气", [call('{"city": "杭州" oops}')]))
    start, end = cli("parse-check", save("r.json", body), "--json").json["findings"][0]["span"]
    assert body[start:end] == encode('{"city": "杭州" oops}')
    text, underline = (line for line in cli("parse-check", "r.json").out.splitlines() if line.startswith("  | "))
    assert cell_len(text[: text.index("oops")]) == underline.index("^")


def test_messages_of_the_three_broad_codes(cli, save):
    assert "RAW_NOT_JSON: Expecting value at line 2 column 7" in cli("parse-check", save("a", '{\n "a": nope}')).out
    assert "top-level keys: ['output_text', 'n']" in cli("parse-check", save("b", {"output_text": "", "n": 1})).out


@pytest.mark.parametrize(
    ("made", "code"),
    [
        (call(name="get_wether"), "UNKNOWN_TOOL"),
        (call("{}"), "ARG_MISSING_REQUIRED"),
        (call('{"city": 1}'), "ARG_WRONG_TYPE"),
    ],
)
@pytest.mark.parametrize("request_file", [REQUEST, [WEATHER], [WEATHER["function"]]])
def test_tools_come_from_the_request_or_are_reported_as_skipped(cli, save, made, code, request_file):
    save("r.json", completion(calls=[made]))
    assert cli("parse-check", "r.json", "--request", save("q.json", request_file), "--json").codes == [code]
    assert "tools" in cli("parse-check", "r.json", "--json").json["skipped"]


def test_a_supplied_request_that_does_not_mention_streaming_fits_a_stream(cli, save):
    save("r.sse", streamed(GOOD_CALL))
    assert cli("parse-check", "r.sse", "--request", save("q.json", REQUEST)).status == 0
    save("q.json", REQUEST | {"stream": False})
    assert cli("parse-check", "r.sse", "--request", "q.json", "--json").codes == ["STREAM_MODE_MISMATCH"]


@pytest.mark.parametrize(
    "content",
    [
        "</think><iquest_tool_call>get_weather<arg_key>city</arg_key><arg_value>杭州</arg_value></iquest_tool_call>",
        "<tool_call>\n<function=get_weather>\n<parameter=city>\n杭州\n</parameter>\n</function>\n</tool_call>",
        '<tool_call>{"name": "get_weather", "arguments": {"city": "杭州"}}</tool_call>',
    ],
)
def test_calls_left_in_content(cli, save, content):
    done = cli("parse-check", save("r.json", completion(content)), "--request", save("q.json", REQUEST), "--json")
    assert (done.status, done.codes[0], done.json["calls"][0]["args"]) == (1, "CALL_IN_CONTENT", {"city": "杭州"})


def test_one_line_for_each_input_in_order_and_a_fault_outranks_an_unreadable_file(cli, save):
    save("saved/a.json", TEXT), save("saved/b/c.json", BAD_CALL), save("saved/README.md", "notes")
    done = cli("parse-check", "missing.json", "saved", "-", "--json", stdin=encode(GOOD_CALL))
    assert [(line["source"], line["ok"], line["tested"]) for line in done.lines] == [
        ("missing.json", False, False),
        ("saved/a.json", True, True),
        ("saved/b/c.json", False, True),
        ("stdin", True, True),
    ]
    assert done.status == 1
    assert cli("parse-check", "missing.json", "saved/a.json").status == 2


def test_no_input_is_not_a_pass(cli):
    Path("empty").mkdir()
    assert cli("parse-check", "empty").status == cli("parse-check", stdin=b"").status == 2


def test_runs_and_failures_keep_their_expectation(cli, fake):
    probe = cli("tool-probe", "--base-url", fake(TEXT).url, "--name", "one", "--json")
    for stored in ("one", "runs/one", "last", "runs", probe.json["failure"]):
        assert cli("parse-check", stored, "--json").codes == ["NO_TOOL_CALL"]


def test_save_keeps_bytes_that_are_not_utf8_and_tells_bodies_apart(cli, save):
    bodies = [b'{"choices": "\xff\xfe"}', b"Bad Gateway", b"Not JSON either"]
    for number, body in enumerate(bodies):
        assert cli("parse-check", save(f"r{number}", body)).status == 1
    assert not Path("failures").exists()
    files = [line["failure"] for line in cli("parse-check", "r0", "r1", "r2", "r1", "--save", "--json").lines]
    assert [cli("show", file, "--raw").raw for file in files] == [*bodies, bodies[1]]
    assert len(list(Path("failures").iterdir())) == 3


def test_model_text_cannot_drive_the_terminal_or_forge_a_line(cli, save):
    done = cli("parse-check", save("r.json", completion("\x1b[2J[bold]hi[/bold] :smile:\nRAW_NOT_JSON: forged\x9b")))
    assert "\\x1b[2J[bold]hi[/bold] :smile:\\nRAW_NOT_JSON: forged\\x9b" in done.out


def test_raw_model_output_is_read_with_text(cli, save):
    output = "Look it up.</think><iquest_tool_call>get_weather<arg_key>city</arg_key><arg_value>310000</arg_value>"
    tools = save("tools.json", [WEATHER])
    done = cli("parse-check", "--text", "--request", tools, "--json", stdin=output + "</iquest_tool_call>")
    assert (done.status, done.json["reasoning"]) == (0, "Look it up.")
    assert done.json["calls"][0]["args"] == {"city": "310000"}
    assert "--tool-call-parser iquest_q1" in done.json["dialect"]["flags"]["vllm"]
    assert cli("parse-check", "--text", "--request", tools, stdin=output[:-15]).status == 1
    assert cli("parse-check", "--text", "--expect", "call", "--json", stdin="No.").codes == ["NO_TOOL_CALL"]


def test_a_users_own_dialect_comes_from_the_config(cli, save):
    save("r.json", completion('«use get_weather»{"city": "Oslo"}«done»'))
    assert cli("parse-check", "r.json", "--json").json["calls"] == []
    save("iqprobe.toml", '[dialects.mine]\nshape = "header"\ncall = "«use {name}»{body}«done»"')
    done = cli("parse-check", "r.json", "--json")
    assert (done.codes, done.json["calls"][0]["dialect"]) == (["CALL_IN_CONTENT"], "mine")


def test_a_span_holds_a_whole_character(cli):
    assert cli("parse-check", "--json", stdin="你好世界".encode()).json["findings"][0]["span"] == [0, 3]
