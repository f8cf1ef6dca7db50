"""READY rests on evidence: a refused ordinary request and a fault that comes only sometimes are both faults."""

import json
import threading
import time
from itertools import count
from pathlib import Path

import pytest

from tests.doctor.gateway import USAGES, gateway
from tests.doctor.reading import READY, outcome, statuses
from tests.doctor.standin import StandIn, refusal
from tests.support.bodies import call, completion, streamed
from tests.support.server import Answer


def rounds(request):
    return [len(message["tool_calls"]) for message in request["messages"] if message.get("tool_calls")]


def refusing(is_refused, status=500, text="Internal error", server=None):
    server = server or StandIn()
    return lambda seen: refusal(text, status) if "chat" in seen.path and is_refused(seen.json) else server(seen)


def every(nth, bad, good=None, first=0):
    """A load balancer that gives every nth request for a call to a bad replica."""
    good, sent = good or StandIn(), count(-first)

    def answer(seen):
        asks_for_call = "chat" in seen.path and seen.json.get("tools") and seen.json["max_tokens"] > 16
        return bad(seen) if asks_for_call and "tool_choice" not in seen.json and next(sent) % nth == 0 else good(seen)

    return answer


ORDINARY = {
    "two tools": lambda request: len(request.get("tools", ())) > 1,
    "system beside tools": lambda request: "tools" in request and request["messages"][0]["role"] == "system",
    "second round": lambda request: len(rounds(request)) > 1,
    "two calls": lambda request: 2 in rounds(request),
    "second question": lambda request: sum(message["role"] == "user" for message in request["messages"]) > 1,
    "question about two cities": lambda request: "Lisbon?" in request["messages"][0]["content"],
}


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize("shape", ORDINARY)
def test_a_refused_ordinary_request_is_a_fault_that_reproduces(doctor, serve, cli, shape, routes):
    url = serve(refusing(ORDINARY[shape], server=StandIn("vllm", routes))).url
    report = doctor(url)
    assert outcome(report) == ("broken", "ERROR_IN_BODY", "server")
    assert "intermittent" not in report["cause"]["message"]
    assert cli("rerun", report["failure"], "--base-url", url, "--json").json["verdict"] == "reproduced"


def test_a_refused_long_result_is_a_fault(doctor, serve):
    assert doctor(serve(refusing(lambda request: len(str(request)) > 5000)).url)["verdict"] == "broken"


def test_refusing_two_calls_is_a_warning_if_the_model_makes_one_at_a_time(doctor, serve):
    class OneAtATime(StandIn):
        def generate(self, prompt):
            return super().generate(prompt.replace(" and in Lisbon", ""))

    report = doctor(serve(refusing(ORDINARY["two calls"], 400, server=OneAtATime())).url)
    assert outcome(report) == READY
    assert [finding["level"] for finding in report["findings"]] == ["warning"]


def test_an_api_that_ties_signatures_to_the_true_history_is_ready(doctor, serve):
    report = doctor(serve(refusing(ORDINARY["second round"], 400, "Invalid signature in thinking block")).url)
    assert (outcome(report), statuses(report)["conversation"]) == (READY, "skipped")


def test_reasoning_that_may_not_repeat_is_left_out_of_made_up_histories(doctor, serve):
    def repeats_reasoning(request):
        return sum(bool(message.get("reasoning_content")) for message in request["messages"]) > 1

    report = doctor(serve(refusing(repeats_reasoning, 400, "Duplicate item", StandIn(thinks=5))).url)
    assert outcome(report) == READY
    assert set(statuses(report).values()) == {"pass"}


@pytest.mark.parametrize("first", [0, 1, 2])
@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (StandIn(parses=False), "CALL_IN_CONTENT"),
        (StandIn(drops="tools"), "TOOLS_IGNORED"),
        (lambda seen: refusal("Internal error", 500), "ERROR_IN_BODY"),
    ],
)
def test_a_bad_replica_is_intermittent_with_its_rate(doctor, serve, bad, code, first):
    good = StandIn()
    # The second turn has no call for a parser to miss, so only first turns go to the bad replica.
    balancer = every(4, bad, good, first)
    report = doctor(serve(lambda seen: good(seen) if b"tool_call_id" in seen.body else balancer(seen)).url)
    assert outcome(report) == ("broken", code, "server")
    assert report["cause"]["message"].startswith("intermittent, in ")
    assert " of 20 identical requests" in report["cause"]["message"]


def test_a_fault_seen_only_once_is_not_ready_and_is_archived_with_its_rate(doctor, serve):
    report = doctor(serve(every(10**6, StandIn(parses=False))).url)
    assert "intermittent, in 1 of 20 " in report["cause"]["message"]
    assert json.loads(Path(report["failure"]).read_text())["seen"] == {"failed": 1, "tries": 20}


def test_a_model_that_once_makes_no_call_gives_a_warning(doctor, serve):
    report = doctor(serve(every(10**6, StandIn(calls=False))).url)
    assert outcome(report) == READY
    assert [(finding["code"], finding["level"]) for finding in report["findings"]] == [("NO_TOOL_CALL", "warning")]


def test_calls_that_often_go_missing_without_counts_are_not_ready(doctor, serve):
    with gateway(serve(every(3, StandIn(drops="tools"))).url, USAGES["missing"]) as url:
        assert doctor(url)["verdict"] != "ready"


def test_counts_that_vary_are_sampled_and_are_no_verdict(doctor, serve):
    server, sent = StandIn(), count()

    def answer(seen):
        reply = server(seen)
        if isinstance(reply, dict):
            reply["usage"]["prompt_tokens"] += 100 * (next(sent) % 2)
        return reply

    report = doctor(serve(answer).url)
    assert outcome(report) == READY
    assert "counts vary" in report["checks"][-1]["detail"]


def test_a_stream_that_loses_the_second_argument(doctor, serve):
    server = StandIn()

    def answer(seen):
        if "chat" not in seen.path or "Use celsius" not in seen.json["messages"][-1]["content"]:
            return server(seen)
        if seen.json["stream"]:
            return streamed(completion(calls=[call('{"city": "Hangzhou"}')]))
        return completion(calls=[call('{"city": "Hangzhou", "unit": "celsius"}')])

    assert outcome(doctor(serve(answer).url))[:2] == ("broken", "STREAM_DIVERGES")


@pytest.mark.parametrize("faults", [{}, {"drops": "tool"}, {"drops": "tools"}, {"drops": "system"}, {"parses": False}])
def test_the_report_is_the_same_one_request_at_a_time(doctor, serve, faults):
    url = serve(**faults).url
    side_by_side, in_turn = doctor(url), doctor(url, "--max-requests", 89)
    assert side_by_side["cause"] == in_turn["cause"]
    assert list(statuses(side_by_side).items()) == list(statuses(in_turn).items())


def test_a_server_that_takes_one_request_at_a_time_is_ready(doctor, serve):
    server, busy = StandIn(), threading.Lock()

    def answer(seen):
        if not busy.acquire(blocking=False):
            return Answer({"error": "too many requests at once"}, 429)
        time.sleep(0.01)
        busy.release()
        return server(seen)

    assert outcome(doctor(serve(answer).url)) == READY
