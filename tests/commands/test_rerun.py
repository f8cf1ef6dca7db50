import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, WEATHER, call, completion
from tests.support.server import Answer

REFUSED = Answer({"error": "no"}, 401)


@pytest.fixture
def archive(cli, fake, save):
    def make(reply):
        return cli("tool-probe", save("p.json", REQUEST), "--base-url", fake(reply).url, "--json").json["failure"]

    return make


@pytest.mark.parametrize(
    ("answers", "verdict", "status"),
    [
        ([GOOD_CALL], "fixed", 0),
        ([BAD_CALL], "reproduced", 1),
        ([TEXT], "changed", 1),
        ([GOOD_CALL, GOOD_CALL, BAD_CALL], "flaky", 1),
        ([BAD_CALL, GOOD_CALL], "flaky", 1),
        ([GOOD_CALL, REFUSED], "untested", 2),
        ([BAD_CALL, REFUSED], "reproduced", 1),
    ],
)
def test_verdicts(cli, fake, archive, answers, verdict, status):
    failure = Path(archive(BAD_CALL))
    before, server = failure.read_bytes(), fake(*answers)
    done = cli("rerun", failure, "--base-url", server.url, "--json")
    assert (done.json["verdict"], done.status, done.json["ok"]) == (verdict, status, status == 0)
    assert all(seen.json == REQUEST for seen in server.posts)
    assert list(Path("failures").iterdir()) == [failure] and failure.read_bytes() == before
    assert len(list(Path(done.json["run"]).glob("*/response.raw"))) == len(server.posts)


def test_another_reply_without_a_call_does_not_fix_a_missing_call(cli, fake, archive):
    done = cli("rerun", archive(TEXT), "--base-url", fake(completion("Other words.")).url, "--json")
    assert done.json["verdict"] == "reproduced"


def test_repeat_model_and_budget(cli, fake, archive):
    failure, server = archive(BAD_CALL), fake(GOOD_CALL)
    assert cli("rerun", failure, "--base-url", server.url, "--repeat", 5, "--model", "new").status == 0
    assert [seen.json["model"] for seen in server.posts] == ["new"] * 5
    assert cli("rerun", failure, "--base-url", server.url, "--max-requests", 2).status == 2
    assert len(server.posts) == 7


def test_the_recorded_url_is_suggested_and_never_used(cli, fake, save):
    server = fake(BAD_CALL)
    cli("tool-probe", "--base-url", server.url)
    server.seen.clear()
    done = cli("rerun", "failures")
    assert done.status == 2 and f"--base-url {server.url}" in done.out and not server.seen


def test_an_edited_request_is_noticed_and_a_reformatted_one_is_not(cli, fake, archive, save):
    failure, url = archive(BAD_CALL), fake(GOOD_CALL).url
    stored = json.loads(Path(failure).read_bytes())
    save(failure, json.dumps(stored, sort_keys=True))
    assert cli("rerun", failure, "--base-url", url, "--json").json["edited"] is False
    save(failure, stored | {"prompt": [{"role": "user", "content": "Something easier"}]})
    assert "edited" in cli("rerun", failure, "--base-url", url).out


@pytest.mark.parametrize("tools", [[WEATHER], [WEATHER["function"]], WEATHER["function"]])
def test_a_file_typed_by_hand(cli, fake, save, tools):
    save("f.json", {"raw_output": json.dumps(BAD_CALL), "prompt": "Weather?", "tool_schema": tools})
    server = fake(GOOD_CALL)
    assert cli("parse-check", "f.json", "--json").codes == ["BAD_ARGUMENTS"]
    assert cli("rerun", "f.json", "--base-url", server.url).status == 0
    assert server.posts[0].json == {
        "model": "m",
        "messages": [{"role": "user", "content": "Weather?"}],
        "tools": [WEATHER],
    }
    assert cli("rerun", "f.json", "--base-url", fake(TEXT).url).status == 1


def test_junit_holds_every_file_and_any_text(cli, fake, archive, save):
    archive(BAD_CALL), save("failures/z.json", "{broken")
    hostile = completion(calls=[call(name="]]><a>\x00\uffff")])
    done = cli("rerun", "failures", "--base-url", fake(hostile).url, "--junit", "out/junit.xml", "--json")
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert done.status == 1 and [line["verdict"] for line in done.lines] == ["changed", "untested"]
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "1")
    assert "]]><a>" in suite.find("testcase/failure").text


def verdict(cli, server, *words):
    done = cli("rerun", "failures", "--base-url", server.url, "--json", *words)
    return done.lines[0]["verdict"], done.status


def as_first_released(path, **changes):
    """The first failure files had only the leading code, in a sentence."""
    stored = json.loads(Path(path).read_bytes())
    older = {key: value for key, value in stored.items() if key not in ("code", "levels", "seen", "masked")}
    Path(path).write_text(json.dumps(older | {"format": 1} | changes))


LEAK = completion("<think>hm</think>Sure.", calls=[call()])
CAPPED = completion(calls=[call('{"city": "Ha')], finish="length")


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("words", "answer", "was"),
    [
        (["tool-probe", "--fail-on", "THINK_IN_CONTENT"], LEAK, "THINK_IN_CONTENT"),
        (["tool-probe", "--repeat", 2, "--fail-on", "THINK_IN_CONTENT"], LEAK, "THINK_IN_CONTENT"),
        (["tool-probe"], CAPPED, "OUTPUT_CAPPED"),
        (["ping"], completion("<think>Let me", finish="length"), "OUTPUT_CAPPED"),
        (["loop", "--max-turns", 2], GOOD_CALL, "TOO_MANY_TURNS"),
    ],
)
def test_an_unchanged_server_reproduces_whatever_archived_it(cli, fake, words, answer, was, older):
    server = fake(answer)
    assert cli(*words, "--base-url", server.url).status == 1
    [failure] = Path("failures").iterdir()
    if older:
        as_first_released(failure)
    done = cli("rerun", failure, "--base-url", server.url, "--json")
    assert (done.status, done.json["verdict"], done.json["was"]) == (1, "reproduced", was) and was in done.codes


def test_a_raised_output_cap_is_fixed(cli, fake):
    cli("tool-probe", "--base-url", fake(CAPPED).url)
    assert verdict(cli, fake(GOOD_CALL)) == ("fixed", 0)


def test_the_users_levels_win_over_the_archived_ones(cli, fake):
    server = fake(LEAK)
    cli("tool-probe", "--base-url", server.url, "--fail-on", "THINK_IN_CONTENT")
    assert verdict(cli, server, "--ignore", "THINK_IN_CONTENT") == ("fixed", 0)


def test_a_call_in_a_syntax_that_only_a_template_taught(cli, fake, archive):
    own_syntax = completion("@@ get_weather ~ city ~ Hangzhou @@")
    as_first_released(archive(own_syntax), error="CALL_IN_CONTENT: a call is in the text", expect=None)
    verdicts = [verdict(cli, fake(answer))[0] for answer in (own_syntax, TEXT, GOOD_CALL)]
    assert verdicts == ["reproduced", "changed", "fixed"]


def test_a_fault_that_no_single_reply_shows_is_never_called_fixed(cli, fake, archive):
    as_first_released(archive(BAD_CALL), error="PROMPT_TRUNCATED: it is cut", raw_output=json.dumps(GOOD_CALL))
    assert verdict(cli, fake(GOOD_CALL)) == ("reproduced", 1)
    assert verdict(cli, fake(completion(calls=[call('{"city": "Lisbon"}')]))) == ("untested", 2)


@pytest.mark.parametrize(
    "broken", [completion('<tool_call>{"name": "get_weather", ]]'), completion(finish="tool_calls")]
)
def test_a_model_that_stops_calling_is_not_fixed(cli, fake, archive, broken):
    as_first_released(archive(broken), expect=None)
    assert verdict(cli, fake(TEXT)) == ("changed", 1)


def test_a_servers_error_is_the_same_whatever_its_ids_and_another_one_is_not(cli, fake, archive):
    archive(Answer({"error": "worker crashed at 12:01:07, trace a81f3c"}, 500))
    assert verdict(cli, fake(Answer({"error": "worker crashed at 13:44:59, trace e0b2d9"}, 500)))[0] == "reproduced"
    assert verdict(cli, fake(Answer({"error": "division by zero"}, 500)))[0] == "changed"


@pytest.fixture
def rare(cli, fake):
    def make(tries):
        cli("tool-probe", "--base-url", fake(BAD_CALL, GOOD_CALL).url, "--repeat", tries)

    return make


def test_a_fault_seen_once_in_twenty_needs_59_clean_tries(cli, fake, rare):
    rare(20)
    server = fake(GOOD_CALL)
    done = cli("rerun", "failures", "--base-url", server.url)
    assert (done.status, len(server.posts)) == (0, 59) and "59 must pass" in " ".join(done.err.split())
    assert "shows in 5.0% of tries or more. Before, it failed in 1 of 20 tries." in " ".join(done.out.split())


@pytest.mark.parametrize("concurrency", [1, 4])
def test_tries_stop_once_the_verdict_is_certain(cli, fake, rare, concurrency):
    rare(20)
    server = fake(*[GOOD_CALL] * 6, BAD_CALL, GOOD_CALL)
    done = cli("rerun", "failures", "--base-url", server.url, "--concurrency", concurrency)
    assert done.status == 1 and done.out.startswith("FLAKY") and "--resume" not in done.out
    assert 7 <= len(server.posts) <= (7 if concurrency == 1 else 58)


@pytest.mark.parametrize(
    ("tries", "words", "sent"), [(40, [], 100), (20, ["--repeat", 5], 5), (20, ["--max-requests", 5], 5)]
)
def test_too_few_tries_to_rule_a_fault_out_are_no_pass(cli, fake, rare, tries, words, sent):
    rare(tries)
    server = fake(GOOD_CALL)
    done = cli("rerun", "failures", "--base-url", server.url, "--json", "--junit", "j.xml", *words)
    assert (done.status, done.lines[0]["verdict"], len(server.posts)) == (2, "untested", sent)
    assert done.lines[0]["findings"][-1]["fix"] == f"Run it again with --repeat {119 if tries == 40 else 59}."
    assert ElementTree.parse("j.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize(
    ("field", "stored", "given", "sent"),
    [
        ("api_key", "************", "0123456789ab", "0123456789ab"),
        ("api_key", "Bearer ******", "Bearer 0123456789ab", "Bearer 0123456789ab"),
        ("note", "Use ********, please.", "0123456789ab", "Use 0123456789ab, please."),
    ],
)
def test_a_masked_value_is_asked_for_and_never_taken_from_the_environment(
    cli, fake, archive, save, monkeypatch, field, stored, given, sent
):
    failure, server = archive(BAD_CALL), fake(BAD_CALL)
    document = json.loads(Path(failure).read_bytes())
    document["request"][field] = stored
    save(failure, document | {"masked": [{"path": [field], "variable": "MY_TOKEN"}]})
    monkeypatch.setenv("MY_TOKEN", "the-readers-secret-1")
    for command in ("rerun", "shrink"):
        for words in ([], ["--set", f"{field}="]):
            done = cli(command, failure, "--base-url", server.url, "--json", *words)
            assert done.status == 2 and f"--set {field}=VALUE" in done.out and "MY_TOKEN" in done.out
    assert not server.seen
    assert verdict(cli, server, "--set", f"{field}={given}") == ("reproduced", 1)
    assert [seen.json[field] for seen in server.posts] == [sent] * 3
    assert not [path for path in Path().rglob("*") if path.is_file() and b"0123456789ab" in path.read_bytes()]


def test_set_changes_nothing_but_masked_values(cli, fake, archive):
    archive(BAD_CALL)
    server = fake(GOOD_CALL)
    assert verdict(cli, server, "--set", "temperature=0") == ("untested", 2) and not server.seen


def test_an_empty_folder_passes_and_a_missing_one_does_not(cli, save):
    assert cli("rerun", "failures").status == 2
    save("failures/.gitkeep", "")
    done = cli("rerun", "failures", "--junit", "j.xml", "--json")
    assert (done.status, done.json["verdict"], done.json["tested"]) == (0, "empty", False)
    assert ElementTree.parse("j.xml").find("testsuite/testcase/skipped") is not None
    assert "nothing was sent" in cli("rerun", "failures").out


def test_a_gate_on_the_rate_gets_every_try(cli, fake, rare):
    rare(20)
    server = fake(BAD_CALL, GOOD_CALL)
    assert verdict(cli, server, "--max-failure-rate", 0.02) == ("flaky", 0) and len(server.posts) == 59
