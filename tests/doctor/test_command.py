import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.doctor.reading import READY, outcome, statuses
from tests.doctor.standin import VALUE, StandIn
from tests.support.bodies import WEATHER, call

QUESTION = {"role": "user", "content": "Weather in Lisbon?"}
ASKS = {"messages": [QUESTION], "tools": [WEATHER]}
CALLED = {"role": "assistant", "content": "", "tool_calls": [call('{"city": "Lisbon"}')]}


def test_the_run_holds_the_report_and_no_fault(doctor, serve, cli):
    report = doctor(serve().url)
    about = json.loads(Path(report["run"], "run.json").read_text())
    assert (about["outcome"], about["report"]) == ("ready", report)
    assert all(Path(check["run"], "response.raw").exists() for check in report["checks"])
    assert cli("parse-check", report["run"]).status == 0
    assert not Path("failures").exists()


def test_abilities_are_listed_and_leave_the_verdict_alone(doctor, serve):
    report = doctor(serve().url, "--full")
    works = {ability["name"]: ability["works"] for ability in report["abilities"]}
    assert outcome(report) == READY
    assert [name for name in works if works[name]] == ["parallel calls", "thinking off"]
    assert len(works) == 10


def test_the_value_differs_from_run_to_run(doctor, serve):
    fakes = [serve(), serve()]
    for fake in fakes:
        doctor(fake.url)
    first, second = (set(VALUE.findall(str([seen.body for seen in fake.seen]))) for fake in fakes)
    assert first and not first & second


def test_max_requests_is_stated_and_kept(cli, serve):
    fake = serve()
    done = cli("doctor", "--base-url", fake.url, "--model", "m", "--max-requests", 5, "--json")
    assert "at most 5 requests" in done.err
    assert (done.status, outcome(done.json)[:2], len(fake.seen)) == (2, ("inconclusive", "OVER_LIMIT"), 5)


def test_it_stops_at_the_cause(doctor, serve):
    checks = statuses(doctor(serve(drops="tools").url))
    assert (checks["prompt"], checks["tools"], checks["call"], checks["result"]) == (
        "pass",
        "fail",
        "skipped",
        "skipped",
    )


def test_plain_output_and_junit(cli, serve):
    done = cli("doctor", "--base-url", serve(drops="tool").url, "--model", "m", "--junit", "junit.xml")
    assert done.status == 1
    assert "\nBROKEN  the fault is in the template layer\n\nTOOL_RESULT_DROPPED: " in done.out
    assert all(f"\n{label} " in done.out for label in ("Evidence", "Or else", "Fix", "Used"))
    failures = ElementTree.parse("junit.xml").findall(".//testcase[failure]")
    assert [(case.get("name"), case[0].get("type")) for case in failures] == [("result", "TOOL_RESULT_DROPPED")]


@pytest.mark.parametrize("words", [(), ("missing.json", "--base-url", "http://127.0.0.1:1")])
def test_bad_input_keeps_the_shape_of_the_object(cli, words):
    done = cli("doctor", "--json", *words)
    assert (done.status, outcome(done.json)[:2]) == (2, ("inconclusive", "BAD_INPUT"))


def test_a_server_that_is_down(doctor, serve):
    fake = serve()
    fake.stop()
    assert outcome(doctor(fake.url)) == ("inconclusive", "CONNECT_FAILED", "transport")


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize(
    ("request_", "code"),
    [
        ({"messages": [QUESTION], "functions": [WEATHER["function"]]}, "LEGACY_FUNCTIONS"),
        (ASKS | {"stop": ["}"]}, "CALL_TRUNCATED"),
        (ASKS | {"stop": ["<tool_call>"]}, "EMPTY_MESSAGE"),
        (ASKS | {"max_tokens": 6}, "CALL_TRUNCATED"),
        (ASKS | {"messages": [QUESTION, CALLED, {"role": "function", "content": "Sunny"}]}, "HISTORY_WRONG_ROLE"),
    ],
)
def test_a_mistake_in_the_users_request_is_the_clients(doctor, serve, save, request_, code, routes):
    report = doctor(serve(StandIn("vllm", routes)).url, save("own.json", request_))
    assert outcome(report) == ("broken", code, "client")


def test_a_sound_request_of_the_users_is_sent_as_written(doctor, serve, save):
    fake = serve()
    report = doctor(fake.url, save("own.json", ASKS))
    assert (outcome(report), statuses(report)["request"]) == (READY, "pass")
    assert ASKS | {"model": "m"} in [seen.json for seen in fake.posts]


def test_a_fault_that_the_control_shares_is_not_the_clients(doctor, serve, save):
    report = doctor(serve(parses=False).url, save("own.json", ASKS | {"stop": ["}"]}))
    assert outcome(report) == ("broken", "CALL_IN_CONTENT", "server")
