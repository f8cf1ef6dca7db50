"""`loop --repeat` gives rates over whole loops."""

import json
from itertools import count

from tests.support.bodies import call, completion


def model(uses_result):
    def answer(seen):
        last = seen.json["messages"][-1]
        if last["role"] != "tool":
            return completion(calls=[call('{"city": "Oslo"}')])
        return completion(last["content"] if uses_result() else "It is sunny.")

    return answer


def test_a_second_turn_that_fails_shows_in_the_rates(cli, fake):
    turns = count(1)
    server = fake(model(lambda: next(turns) % 4))
    done = cli("loop", "--base-url", server.url, "--model", "m", "--repeat", 20, "--concurrency", 4, "--json")
    summary = done.lines[-1]["summary"]
    assert (done.status, summary["codes"], summary["sent"]) == (1, {"RESULT_NOT_USED": 5}, 40)
    assert [rate["rate"] for rate in summary["turn_failure_rates"].values()] == [0, 0.25]
    assert summary["trigger_rate"]["rate"] == 1 and summary["usage"]["prompt_tokens"] == 800
    assert "at most 160 requests" in done.err
    values = {json.dumps(seen.json["messages"][-1]) for seen in server.posts if len(seen.json["messages"]) > 1}
    assert len(values) == 20


def test_two_loop_runs_differ_where_first_turns_do_not(cli, fake):
    for name, works in (("before", True), ("after", False)):
        url = fake(model(lambda works=works: works)).url
        cli("loop", "--base-url", url, "--repeat", 20, "--name", name)
        cli("tool-probe", "--base-url", url, "--repeat", 20, "--name", f"{name}-first")
    assert cli("diff", "before-first", "after-first").status == 0
    done = cli("diff", "before", "after")
    assert done.status == 1 and "RESULT_NOT_USED" in done.out
    assert "Failed in turn 2" in cli("show", "after").out
    assert cli("diff", "before", "before-first").status == 2
    assert cli("report", "after", "--html", "page.html").status == 0


def test_a_loop_that_the_cap_cuts_short_is_untested_and_can_be_resumed(cli, fake):
    url = fake(model(lambda: True)).url
    done = cli("loop", "--base-url", url, "--model", "m", "--repeat", 4, "--max-requests", 5, "--name", "r", "--json")
    assert (done.status, done.lines[-1]["summary"]["ok"]) == (2, 2)
    resumed = cli("loop", "--base-url", url, "--resume", "r", "--json")
    assert (resumed.status, resumed.lines[-1]["summary"]["ok"], resumed.lines[-1]["summary"]["sent"]) == (0, 4, 4)
