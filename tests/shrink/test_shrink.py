import json
import random
import signal
import threading
from itertools import count
from pathlib import Path

import pytest

from iqprobe.core.paths import leaves
from iqprobe.schemas.tools import read_tools
from iqprobe.wire.protocols import PROTOCOLS
from tests.support.bodies import BAD_CALL, GOOD_CALL, TEXT, WEATHER, call, completion
from tests.support.server import Answer

QUESTION = "Now please tell me what the weather is like in Hangzhou today."


def tool(number, **keywords):
    properties = {name: {"type": "string", "description": f"The {name} to use.", "minLength": 1} for name in "abcd"}
    properties["c"] |= keywords
    schema = {"type": "object", "properties": properties, "required": ["a", "c"], "additionalProperties": False}
    function = {"name": f"task_{number}", "description": f"Do the task of number {number}.", "parameters": schema}
    return {"type": "function", "function": function}


def conversation():
    """30 messages, with two calls in each of the assistant's calling turns."""
    messages = [{"role": "system", "content": "You are a careful agent. " * 20}]
    for turn in range(7):
        calls = [call('{"a": "x", "c": "y"}', f"task_{n}", f"id{turn}{n}") for n in (0, 1)]
        messages += [{"role": "user", "content": f"Do step {turn}."}, {"role": "assistant", "tool_calls": calls}]
        messages += [{"role": "tool", "tool_call_id": c["id"], "content": f"Result {c['id']} is here."} for c in calls]
    return [*messages, {"role": "user", "content": QUESTION}]


def large(*tools, culprit=None):
    filler = [tool(n, **({"pattern": "^x$"} if n == culprit else {})) for n in range(40 - len(tools))]
    options = {"temperature": 0.7, "top_p": 0.9, "max_tokens": 99, "tool_choice": "auto"}
    return {"model": "m", "messages": conversation(), "tools": [*filler[:20], *tools, *filler[20:]], **options}


def refusal(message):
    return Answer({"error": {"message": message}}, 400)


def rejecting_pattern(message):
    def answer(seen):
        for index, declared in enumerate(read_tools(seen.json.get("tools"))):
            if any("pattern" in path for path, _ in leaves(declared.schema)):
                return refusal(message.format(name=declared.name, index=index))
        return TEXT

    return answer


@pytest.fixture
def failing(cli, fake, save):
    """Archive a failure of this request, and give the command that shrinks it."""

    def archive(request, *answers, protocol="openai-chat"):
        server = fake(*answers)
        endpoint = ["--base-url", server.url, "--protocol", protocol]
        failure = cli("tool-probe", save("payload.json", request), *endpoint, "--json").json["failure"]
        server.seen.clear()
        return server, ["shrink", failure, *endpoint, "--json"]

    return archive


def stored(done):
    return json.loads(Path(done.json["failure"]).read_text())


def tool_names(failure):
    return [declared.name for declared in read_tools(failure["tool_schema"])]


def assert_valid(server, protocol="openai-chat"):
    for seen in server.posts:
        asked = PROTOCOLS[protocol].asked(seen.json)
        roles = [turn.role for turn in asked.turns if turn.role != "system"]
        assert roles[0] == "user" and roles[-1] != "assistant" and asked.limit == 99 and not asked.stream
        assert sum(len(turn.calls) for turn in asked.turns) == roles.count("tool")
        calls = [made.id for turn in asked.turns for made in turn.calls]
        assert not asked.needs_ids or calls == [turn.result_id for turn in asked.turns if turn.role == "tool"]
        assert asked.tools or not {"tools", "tool_choice", "toolConfig"} & seen.json.keys()


@pytest.mark.parametrize("culprit", [0, 23, 39])
@pytest.mark.parametrize(
    ("message", "most"),
    [
        ("unsupported schema", 60),
        ("Invalid schema for function '{name}': 'pattern' is not permitted.", 30),
        ("tools[{index}].function.parameters is invalid", 45),
    ],
)
def test_a_rejected_keyword_shrinks_to_one_tool_and_one_message(cli, failing, culprit, message, most):
    server, words = failing(large(culprit=culprit), rejecting_pattern(message))
    original = Path(words[1]).read_bytes()
    done = cli(*words)
    failure = stored(done)
    assert (done.status, done.json["stopped"], done.json["verified"]) == (0, "smallest", True)
    assert (done.json["before"]["messages"], done.json["before"]["tools"]) == (30, 40)
    assert done.json["requests"] == len(server.posts) <= most
    schema = {"type": "object", "properties": {"c": {"type": "string", "pattern": "^x$"}}}
    assert [entry["function"] for entry in failure["tool_schema"]] == [
        {"name": f"task_{culprit}", "parameters": schema}
    ]
    assert (failure["prompt"], failure["request"]) == ([{"role": "user", "content": "Now"}], {"max_tokens": 99})
    assert Path(words[1]).read_bytes() == original and Path(done.json["failure"]).parent == Path("failures")
    assert_valid(server)
    again = cli("rerun", done.json["failure"], *words[2:]).json
    assert (again["verdict"], again["edited"]) == ("reproduced", False)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_keeps_a_call_with_its_result(cli, failing, protocol):
    def answer(seen):
        return refusal("cannot render" if b"id41 is" in seen.body and b"task_30" in seen.body else "something else")

    server, words = failing(large(), answer, protocol=protocol)
    done = cli(*words)
    failure = stored(done)
    turns = PROTOCOLS[protocol].asked({PROTOCOLS[protocol].prompt_key: failure["prompt"]}).turns
    assert [(turn.role, len(turn.calls)) for turn in turns] == [("user", 0), ("assistant", 1), ("tool", 0)]
    assert turns[-1].text == "id41 is" and tool_names(failure) == ["task_30"] and "cannot render" in failure["error"]
    assert_valid(server, protocol)


def test_the_same_code_for_another_tool_is_another_fault(cli, failing):
    def answer(seen):
        return BAD_CALL if b"Hangzhou" in seen.body else completion(calls=[call("a=1", "task_0")])

    failure = stored(cli(*failing(large(WEATHER), answer)[1]))
    assert (tool_names(failure), failure["prompt"]) == (["get_weather"], [{"role": "user", "content": "Hangzhou"}])


def test_unknown_tool_keeps_the_tool_that_was_meant(cli, failing):
    failure = stored(cli(*failing(large(WEATHER), completion(calls=[call(name="get_wether")]))[1]))
    assert failure["error"].startswith("UNKNOWN_TOOL") and tool_names(failure) == ["get_weather"]


def test_no_tool_call_keeps_the_question_and_the_tools(cli, failing):
    request = large(WEATHER)
    failure = stored(cli(*failing(request, TEXT)[1]))
    assert failure["error"].startswith("NO_TOOL_CALL") and failure["expect"] == "call"
    assert (failure["prompt"], failure["tool_schema"]) == (request["messages"][-1:], request["tools"])


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_that_shows_one_time_in_three(cli, failing, seed):
    chance = random.Random(seed).random
    _, words = failing(large(WEATHER), BAD_CALL, lambda seen: BAD_CALL if chance() < 1 / 3 else GOOD_CALL)
    done = cli(*words).json
    assert (done["after"]["messages"], done["after"]["tools"], done["flaky"]) == (1, 1, True)
    assert done["requests"] <= 100


@pytest.mark.parametrize("budget", [1, 2, 7])
def test_the_budget_includes_the_last_check(cli, failing, budget):
    server, words = failing(large(culprit=23), rejecting_pattern("unsupported schema"))
    done = cli(*words, "--max-requests", budget)
    assert (done.status, done.json["stopped"], done.json["verified"]) == (0, "budget", True)
    assert len(server.seen) == budget and server.posts[-1].json["tools"] == stored(done)["tool_schema"]


def test_a_fault_that_is_gone_writes_nothing(cli, failing):
    done = cli(*failing(large(WEATHER), BAD_CALL, GOOD_CALL)[1])
    assert done.status == 2 and "did not show again" in done.err and len(list(Path("failures").iterdir())) == 1


def test_an_endpoint_that_is_lost_is_said_so(cli, failing):
    refused = Answer({"error": "who are you"}, 401)
    server, words = failing(large(WEATHER), *[BAD_CALL] * 5, refused)
    done = cli(*words).json
    assert (done["stopped"], done["verified"], done["after"]["tools"], len(server.seen)) == ("endpoint", False, 1, 8)
    assert cli(*words).codes == ["AUTH_FAILED"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_best_so_far(failing, spawn, number):
    sent, stuck, over = count(), threading.Event(), threading.Event()

    def answer(seen):
        if next(sent) == 5:
            stuck.set()
            over.wait(60)
        return BAD_CALL

    process = spawn(*failing(large(WEATHER), answer)[1])
    assert stuck.wait(60)
    process.send_signal(number)
    summary = json.loads(process.communicate(timeout=60)[0])
    over.set()
    assert (process.returncode, summary["stopped"], summary["verified"]) == (0, "interrupted", True)
    assert tool_names(json.loads(Path(summary["failure"]).read_text())) == ["get_weather"]


def test_a_typed_failure_and_chinese_text(cli, fake, save):
    server = fake(lambda seen: BAD_CALL if "杭州" in seen.body.decode() else GOOD_CALL)
    typed = {"raw_output": BAD_CALL, "prompt": "请告诉我今天杭州的天气怎么样", "tool_schema": [WEATHER["function"]]}
    done = cli("shrink", save("typed.json", typed), "--base-url", server.url)
    assert done.status == 0 and "iqprobe report typed-shrunk.json" in done.out
    assert json.loads(Path("typed-shrunk.json").read_text())["prompt"] == [{"role": "user", "content": "杭州"}]
