import json
import shlex
from pathlib import Path

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, WEATHER, call, completion

PAYLOADS = sorted((Path(__file__).parents[2] / "payloads").glob("*.json"))


def test_shows_where_each_field_landed_and_the_prose(cli, fake):
    done = cli("tool-probe", "--base-url", fake(completion("One moment.", [call()])).url)
    assert done.status == 0 and done.out.startswith("PASS")
    for expected in ("tool_calls[0].id", "function.name", "function.arguments  string", "One moment.", "杭州"):
        assert expected in done.out


def test_a_failure_is_archived_once_and_ends_with_its_rerun_command(cli, fake):
    server = fake(BAD_CALL)
    first, second = (cli("tool-probe", "--base-url", server.url) for _ in range(2))
    (archived,) = Path("failures").iterdir()
    stored = json.loads(archived.read_bytes())
    assert first.status == second.status == 1
    assert "\nBAD_ARGUMENTS: name=get_weather raw='city=杭州'\n" in first.out
    assert stored["error"].startswith("BAD_ARGUMENTS: ") and json.loads(stored["raw_output"]) == BAD_CALL
    assert (stored["prompt"], stored["tool_schema"]) == (
        server.posts[0].json["messages"],
        server.posts[0].json["tools"],
    )
    program, *words = shlex.split(second.out.splitlines()[-1])
    assert program == "iqprobe" and "REPRODUCED" in cli(*words).out


def test_no_call_is_a_fault_unless_text_is_expected(cli, fake):
    url = fake(TEXT).url
    assert cli("tool-probe", "--base-url", url, "--json").codes == ["NO_TOOL_CALL"]
    assert cli("tool-probe", "--base-url", url, "--expect", "text").status == 0


def test_finds_the_tools_name_in_an_unusual_field(cli, fake):
    done = cli("tool-probe", "--base-url", fake(completion("ok", plugin={"use": "get_weather"})).url, "--json")
    assert done.json["findings"][0]["path"] == "choices[0].message.plugin.use"


def test_the_payload_goes_out_as_written_but_for_model_and_overrides(cli, fake, save):
    server, payload = fake(GOOD_CALL), REQUEST | {"tools": [WEATHER, {"name": 7}], "vendor": {"a": 1}}
    settings = ["temperature=0.5", "messages[0].content=hi there", "vendor.b.c=[1]", "messages.1={}", 'user="7"']
    flags = [word for setting in settings for word in ("--set", setting)]
    cli("tool-probe", save("p.json", payload), "--base-url", server.url, "--model", "other", *flags)
    assert server.posts[0].json == payload | {
        "model": "other",
        "temperature": 0.5,
        "messages": [{"role": "user", "content": "hi there"}, {}],
        "vendor": {"a": 1, "b": {"c": [1]}},
        "user": "7",
    }


@pytest.mark.parametrize("setting", ["novalue", "=1", "messages[9].role=x", "messages[0].role.x=1", "a[=1"])
def test_a_bad_setting_is_refused(cli, fake, setting):
    server = fake(GOOD_CALL)
    assert cli("tool-probe", "--base-url", server.url, "--set", setting).status == 2
    assert not server.seen


def test_a_failure_file_can_be_tried_with_better_tools(cli, fake, save):
    server = fake(lambda seen: GOOD_CALL if b"Always" in seen.body else TEXT)
    failure = cli("tool-probe", save("p.json", REQUEST), "--base-url", server.url, "--json").json["failure"]
    better = [{"type": "function", "function": WEATHER["function"] | {"description": "Always use it."}}]
    assert cli("tool-probe", failure, "--tools", save("t.json", better), "--base-url", server.url).status == 0
    assert server.posts[-1].json == REQUEST | {"tools": better}


@pytest.mark.parametrize("content", [b"", b"{oops", b"[1]", b'{"tools": []}', b"\xe4\xb8 \xff"])
def test_a_bad_payload_names_the_file(cli, save, content):
    done = cli("tool-probe", save("my payload.json", content), "--base-url", "http://127.0.0.1:1")
    assert done.status == 2 and done.err.startswith("BAD_INPUT: my payload.json")


def test_levels_can_be_moved(cli, fake):
    assert cli("tool-probe", "--base-url", fake(BAD_CALL).url, "--ignore", "BAD_ARGUMENTS").status == 0
    plain_stop = fake(completion(calls=[call()], finish="stop")).url
    assert cli("tool-probe", "--base-url", plain_stop).status == 0
    assert cli("tool-probe", "--base-url", plain_stop, "--fail-on", "FINISH_NOT_TOOL_CALLS").status == 1
    assert cli("tool-probe", "--base-url", "http://127.0.0.1:1", "--ignore", "CONNECT_FAILED").status == 2


@pytest.mark.parametrize("path", PAYLOADS, ids=lambda path: path.name)
def test_the_example_payloads_are_sound(cli, fake, path):
    done = cli("tool-probe", path, "--base-url", fake(TEXT).url, "--expect", "text", "--json")
    assert (done.status, done.codes) == (0, [])
