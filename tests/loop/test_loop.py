import json
from pathlib import Path

import pytest

from tests.doctor.standin import VALUE
from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, TEXT, call, completion, streamed
from tests.support.server import Raw

IN_TEXT = 'On it. <tool_call>{"name": "get_weather", "arguments": {"city": "杭州"}}</tool_call>'
TEMPLATE = "{% for m in messages if m.role != 'SKIPPED' %}{{ m.role }}: {{ m.content }}\n{% endfor %}"


def answer(seen):
    reply = completion(f"It is {VALUE.findall(seen.body.decode())[-1]}.")
    return streamed(reply) if seen.json.get("stream") else reply


@pytest.fixture
def loop(cli, fake, save):
    def run(*answers, words=(), request=REQUEST):
        server = fake(*answers)
        done = cli("loop", save("request.json", request), "--base-url", server.url, "--json", *words)
        *turns, last = done.lines
        assert len(server.seen) == len(turns) == last["summary"]["turns"]
        return done.status, turns, last["summary"], [seen.json["messages"] for seen in server.seen]

    return run


def test_a_call_then_an_answer_that_uses_the_result(loop):
    status, turns, summary, sent = loop(GOOD_CALL, answer)
    assert (status, summary["ok"], summary["result_used"]) == (0, True, True)
    assert (sent[1][1]["tool_calls"], sent[1][2]["tool_call_id"]) == ([call()], "call_1")
    facts = {"calls": 1, "results": 1, "call_kept": True, "result_role": "tool", "context_tokens": 20}
    assert facts.items() <= turns[1]["history"].items()
    assert json.loads(Path(summary["run"], "run.json").read_text())["report"] == {"summary": summary}


def test_streamed_parallel_calls_with_reasoning(loop):
    both = completion(calls=[call(), call('{"city": "Oslo"}', id="call_2")], reasoning_content="Two cities.")
    status, _, _, sent = loop(streamed(both), answer, words=["--stream"])
    assert (status, sent[1][1]["reasoning_content"]) == (0, "Two cities.")
    assert [message["tool_call_id"] for message in sent[1][2:]] == ["call_1", "call_2"]


def test_an_answer_without_the_value_is_archived_and_can_be_rerun(loop, cli, fake):
    status, _, summary, _ = loop(GOOD_CALL, TEXT)
    assert (status, summary["cause"]["code"], summary["result_used"]) == (1, "RESULT_NOT_USED", False)
    for server, verdict in ((fake(TEXT), "reproduced"), (fake(answer), "fixed")):
        assert cli("rerun", summary["failure"], "--base-url", server.url, "--json").json["verdict"] == verdict


def test_given_results_are_sent_and_demand_nothing(loop, save):
    status, _, summary, sent = loop(
        GOOD_CALL, TEXT, words=["--results", save("r.json", {"get_weather": {"sky": "晴"}})]
    )
    assert (status, summary["result_used"], sent[1][2]["content"]) == (0, None, '{"sky": "晴"}')


def test_no_call_proves_nothing(loop):
    status, _, summary, _ = loop(TEXT)
    assert (status, summary["cause"]["code"]) == (1, "NO_TOOL_CALL")


def test_a_call_in_the_text_stays_as_the_model_wrote_it(loop):
    status, turns, summary, sent = loop(completion(IN_TEXT), answer)
    assert (status, summary["recovered"]) == (0, ["CALL_IN_CONTENT"])
    assert sent[1][1] == {"role": "assistant", "content": IN_TEXT}
    assert (turns[0]["findings"][0]["level"], turns[1]["history"]["results"]) == ("warning", 1)


@pytest.mark.parametrize(
    ("bad", "code", "told"),
    [
        (BAD_CALL, "BAD_ARGUMENTS", "city=杭州"),
        (completion(calls=[call('{"city": "杭')]), "ARGS_TRUNCATED", '{"city": "杭'),
        (completion(calls=[call(name="get_wether")]), "UNKNOWN_TOOL", "get_wether"),
        (completion(calls=[call('{"days": 2}')]), "ARG_MISSING_REQUIRED", "city"),
        (completion(calls=[call(name="")]), "CALL_NAME_MISSING", "name"),
        (completion("<tool_call>{name: }</tool_call>"), "CALL_MALFORMED", "{name: }"),
    ],
)
def test_a_bad_call_goes_back_with_its_reason_twice_at_most(loop, bad, code, told):
    status, _, summary, sent = loop(bad, bad, GOOD_CALL, answer)
    assert (status, summary["turns"], summary["failure"]) == (0, 4, None)
    assert code in summary["recovered"] and told in sent[1][-1]["content"]
    assert all(
        json.loads(past["function"]["arguments"]) is not None for m in sent[3] for past in m.get("tool_calls", ())
    )
    status, _, summary, _ = loop(bad)
    assert (status, summary["turns"], summary["cause"]["code"]) == (1, 3, code)
    assert json.loads(Path(summary["failure"]).read_text())["expect"] == "call"


def test_of_two_calls_only_the_bad_one_is_sent_back(loop):
    mixed = completion(calls=[call(), call("{}", id="call_2")])
    _, _, _, sent = loop(mixed, answer)
    assert [bool(VALUE.search(message["content"])) for message in sent[1][2:]] == [True, False]


def test_a_missing_id_is_made_up(loop):
    status, _, summary, sent = loop(completion(calls=[call(id="")]), answer)
    assert (status, summary["recovered"]) == (0, ["CALL_ID_MISSING"])
    assert sent[1][1]["tool_calls"][0]["id"] == sent[1][2]["tool_call_id"] != ""


def test_a_cut_stream_ends_the_loop(loop):
    status, _, summary, _ = loop(streamed(GOOD_CALL).rsplit(b"data:", 4)[0], words=["--stream"])
    assert (status, summary["turns"], summary["cause"]["code"]) == (1, 1, "STREAM_TRUNCATED")


def test_a_dropped_connection_ends_the_loop_and_nothing_is_sent_twice(loop):
    status, _, summary, sent = loop(streamed(GOOD_CALL), Raw(lambda connection: None), answer, words=["--stream"])
    assert (status, summary["cause"]["code"], len(sent)) == (2, "CONNECT_FAILED", 2)


def test_fail_on_stops_at_a_fault_that_the_loop_would_get_past(loop):
    status, turns, summary, _ = loop(completion(IN_TEXT), answer, words=["--fail-on", "CALL_IN_CONTENT"])
    assert (status, len(turns), summary["cause"]["code"]) == (1, 1, "CALL_IN_CONTENT")


def test_an_ignored_fault_does_not_make_the_result_used(loop):
    status, _, summary, _ = loop(GOOD_CALL, TEXT, words=["--ignore", "RESULT_NOT_USED"])
    assert (status, summary["result_used"]) == (0, False)


def test_empty_reasoning_goes_back_as_it_came(loop):
    *_, sent = loop(completion(finish="tool_calls", tool_calls=[call()], reasoning_content=""), answer)
    assert sent[1][1]["reasoning_content"] == ""


def test_a_model_that_thinks_at_length_gets_more_room(cli, fake):
    thinking = completion(finish="length", usage=(20, 2048), reasoning_content="Hmm")
    server = fake(thinking, GOOD_CALL, answer)
    assert cli("loop", "--base-url", server.url).status == 0
    assert [seen.json["max_tokens"] for seen in server.posts] == [2048, 8192, 2048]


def test_max_turns(loop):
    status, _, summary, _ = loop(GOOD_CALL, words=["--max-turns", 3])
    assert (status, summary["turns"], summary["cause"]["code"]) == (1, 3, "TOO_MANY_TURNS")


def test_a_forced_choice_holds_only_until_the_first_result(cli, fake, save):
    server = fake(GOOD_CALL, answer)
    assert cli("loop", save("r.json", REQUEST | {"tool_choice": "required"}), "--base-url", server.url).status == 0
    assert [seen.json.get("tool_choice") for seen in server.posts] == ["required", None]


@pytest.mark.parametrize("most", [1, 700])
def test_trimming_never_parts_a_call_from_its_result(loop, save, most):
    calls = [completion(calls=[call(id=f"a{n}"), call(id=f"b{n}")], usage=(0, 0)) for n in range(4)]
    words = ["--results", save("r.json", {"get_weather": "rain " * 100}), "--max-context", most]
    status, turns, _, sent = loop(*calls, TEXT, words=words)
    assert status == 0 and turns[-1]["history"]["trimmed"] == 6
    assert most == 1 or turns[-1]["history"]["context_tokens"] <= most
    for messages in sent[1:]:
        made = [past["id"] for message in messages for past in message.get("tool_calls", ())]
        assert made == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
        assert (messages[0], messages[-1]["content"]) == (REQUEST["messages"][0], "rain " * 100)


@pytest.mark.parametrize(("skipped", "rendered", "status"), [("none", True, 0), ("tool", False, 1)])
def test_a_template_shows_whether_the_results_role_is_rendered(loop, save, skipped, rendered, status):
    words = ["--template", save("t.jinja", TEMPLATE.replace("SKIPPED", skipped))]
    got, turns, summary, _ = loop(GOOD_CALL, answer if rendered else TEXT, words=words)
    assert (got, turns[1]["history"]["role_rendered"]) == (status, rendered)
    assert rendered or summary["cause"]["code"] == "TOOL_RESULT_DROPPED"


def test_plain_output(cli, fake):
    done = cli("loop", "--base-url", fake(BAD_CALL, GOOD_CALL, answer).url)
    assert "\nBAD_ARGUMENTS: " in done.out and "call kept, 1 result for 1 call, role tool" in done.out
    assert "\nPASS  answered in 3 turns" in done.out


@pytest.mark.parametrize(("payload", "results"), [(REQUEST, ["x"]), ({"input": "Hi"}, {}), ({"messages": []}, {})])
def test_bad_input_sends_nothing(cli, fake, save, payload, results):
    server = fake(TEXT)
    done = cli("loop", save("p.json", payload), "--results", save("r.json", results), "--base-url", server.url)
    assert (done.status, server.seen) == (2, [])
