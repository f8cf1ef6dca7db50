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
