"""Faults between the client and a sound server."""

import json
from itertools import count

import pytest

from tests.doctor.gateway import USAGES, gateway, passed_through
from tests.doctor.reading import READY, outcome
from tests.doctor.standin import StandIn, refusal
from tests.support.server import Answer


def keeping(keep):
    return lambda request: request | {"messages": keep(request["messages"])}


STRIPS = {
    "TOOLS_IGNORED": lambda request: {key: value for key, value in request.items() if key != "tools"},
    "TOOL_RESULT_DROPPED": keeping(lambda messages: [m for m in messages if m["role"] != "tool"]),
    "TOOL_CALL_DROPPED": keeping(lambda messages: [m | {"tool_calls": []} for m in messages]),
    "ROLE_DROPPED": keeping(lambda messages: [m for m in messages if m["role"] != "system"]),
}


def changing(change, **faults):
    """A healthy stand-in whose chat replies pass through `change`, with their request."""
    server = StandIn(**faults)
    return lambda seen: change(server(seen), seen.json) if "chat" in seen.path else server(seen)


@pytest.mark.parametrize("code", STRIPS)
def test_a_gateway_is_blamed_for_what_the_template_renders(doctor, serve, code):
    with gateway(serve(StandIn("vllm", True)).url, passed_through, STRIPS[code], chat_only=False) as url:
        assert outcome(doctor(url)) == ("broken", code, "transport")


@pytest.mark.parametrize("code", STRIPS)
def test_behind_a_chat_only_gateway_it_is_the_other_cause(doctor, serve, code):
    with gateway(serve().url, USAGES["true"], STRIPS[code]) as url:
        report = doctor(url)
    assert outcome(report)[:2] == ("broken", code)
    assert "gateway" in report["alternative"]


def test_a_gateway_that_sends_only_the_last_message(doctor, serve):
    with gateway(serve().url, on_request=keeping(lambda messages: messages[-1:])) as url:
        assert outcome(doctor(url))[:2] == ("broken", "TOOL_CALL_DROPPED")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda body: body.replace(b'"index": 0, "function"', b'"function"'), "DELTA_INDEX_MISSING"),
        (lambda body: body.replace(b'"id": "call_', b'"x": "'), "CALL_ID_MISSING"),
        (lambda body: b"\n\n".join(body.split(b"\n\n")[:2]) + b"\n\n", "STREAM_TRUNCATED"),
        (lambda body: body.replace(b"gzhou", b"gzou"), "STREAM_DIVERGES"),
        (lambda body: body.replace(b'"content": "It is', b'"x": "'), "STREAM_DIVERGES"),
    ],
)
def test_a_fault_of_streams_alone(doctor, serve, change, code):
    server = changing(lambda reply, request: change(reply) if request.get("stream") else reply)
    assert outcome(doctor(serve(server).url))[:2] == ("broken", code)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda reply: {"data": reply}, "ENVELOPE_WRAPPED"),
        (lambda reply: json.dumps(reply).replace('{\\"city\\": ', "city=").encode(), "BAD_ARGUMENTS"),
        (lambda reply: json.dumps(reply).replace('"tool_calls": [', '"x": [').encode(), "FINISH_WITHOUT_CALLS"),
    ],
)
def test_a_fault_of_whole_replies_alone_is_archived_and_not_the_models(doctor, serve, cli, change, code):
    url = serve(changing(lambda reply, request: reply if request.get("stream") else change(reply))).url
    report = doctor(url)
    assert outcome(report)[:2] == ("broken", code)
    assert report["cause"]["layer"] != "model"
    assert cli("rerun", report["failure"], "--base-url", url, "--json").json["verdict"] == "reproduced"


@pytest.mark.parametrize(
    "refuses",
    [
        lambda request: "temperature" in request and "temperature is not supported",
        lambda request: "max_tokens" in request and "Use max_completion_tokens, not max_tokens",
        lambda request: request.get("max_tokens", 99) < 16 and "max_tokens must be at least 16",
        lambda request: request.get("max_tokens", 99) < 50 and "too short",
        lambda request: "stream_options" in request and "unknown field stream_options",
        lambda request: "tool_choice" in request and "tool_choice is not supported",
        lambda request: "parallel_tool_calls" in request and "unknown field",
    ],
)
def test_a_refused_option_is_done_without(doctor, serve, refuses):
    fake = serve(changing(lambda reply, request: refusal(why) if (why := refuses(request)) else reply))
    assert outcome(doctor(fake.url)) == READY
    assert all({"max_tokens", "max_completion_tokens"} & seen.json.keys() for seen in fake.posts)


@pytest.mark.parametrize("faults", [{}, {"drops": "tool"}])
def test_a_count_of_uncached_tokens_misleads_no_one(doctor, serve, faults):
    last = [0]

    def uncached(reply, request):
        if isinstance(reply, dict):
            whole = reply["usage"]["prompt_tokens"]
            reply["usage"]["prompt_tokens"], last[0] = max(whole - last[0], 1), whole
        return reply

    report = doctor(serve(changing(uncached, **faults)).url)
    assert outcome(report)[1] == ("TOOL_RESULT_DROPPED" if faults else None)


def test_a_cache_that_gives_every_request_one_reply(doctor, serve):
    first = {}
    report = doctor(serve(changing(lambda reply, request: first.setdefault("reply", reply))).url)
    assert outcome(report)[:2] == ("broken", "PROMPT_IGNORED")
    assert "cache" in report["alternative"]


@pytest.mark.parametrize("faults", [{}, {"parses": False}])
def test_a_rate_limit_at_any_point_is_inconclusive(doctor, serve, faults):
    busy = Answer({"error": "slow down"}, 429, (("x-should-retry", "false"),))
    whole = serve(**faults)
    doctor(whole.url)
    for allowed in range(0, len(whole.posts), 3):
        sent = count()
        server = changing(lambda reply, request, n=allowed, sent=sent: reply if next(sent) < n else busy, **faults)
        assert outcome(doctor(serve(server).url))[:2] == ("inconclusive", "UNAVAILABLE"), allowed
