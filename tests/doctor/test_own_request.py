"""With the user's own request, doctor tries each other cause before it says "model"."""

from dataclasses import dataclass

import pytest

from tests.doctor.reading import READY, outcome
from tests.doctor.standin import StandIn
from tests.support.bodies import WEATHER, call, completion, streamed

ORDER = {
    "type": "function",
    "function": {
        "name": "get_order",
        "description": "查询订单 <by id>.\nIt's fast.",
        "parameters": {"type": "object", "properties": {"id": {"type": "string", "pattern": r"^\d{6}$"}}},
    },
}
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "My order is late."},
    {"role": "assistant", "content": None, "tool_calls": [call('{"id": "1"}', "get_order")]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Not found."},
    {"role": "assistant", "content": "Which order?"},
    {"role": "user", "content": "Order 123456"},
]
ASK = {"messages": HISTORY, "tools": [WEATHER, ORDER], "max_tokens": 2000}
GOOD, BAD = (completion(calls=[call(f'{{"id": "{value}"}}', "get_order")]) for value in ("123456", "ddd"))


@dataclass
class Picky(StandIn):
    """It is sound, except that `change` alters a request with the order tool before that is rendered."""

    change: object = None

    def render(self, request):
        return super().render(self.change(request) if self.change and "get_order" in str(request) else request)


def answering(answer, server=None, signs=None):
    server = server or StandIn()

    def reply(seen):
        is_own = "chat" in seen.path and "get_order" in seen.body.decode()
        got = answer(seen.json) if is_own else server(seen)
        return got | (signs or {}) if isinstance(got, dict) else got

    return reply


def without(index):
    return lambda request: request | {"messages": [m for n, m in enumerate(request["messages"]) if n != index]}


def last_two(request):
    return request | {"messages": request["messages"][-2:]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (None, READY),
        (lambda request: request | {"tools": request["tools"][:1]}, ("broken", "TOOLS_IGNORED", "template")),
        (without(2), ("broken", "TOOL_CALL_DROPPED", "template")),
        (without(3), ("broken", "TOOL_RESULT_DROPPED", "template")),
        (without(5), ("broken", "PROMPT_IGNORED", "template")),
        (without(4), READY),
        (last_two, ("broken", "PROMPT_TRUNCATED", "server")),
    ],
)
def test_each_part_is_looked_for_in_the_rendered_prompt(doctor, serve, save, change, expected):
    server = serve(answering(lambda request: GOOD, Picky("vllm", True, change=change)))
    assert outcome(doctor(server.url, save("ask.json", ASK))) == expected


@pytest.mark.parametrize("renders", [True, False])
def test_what_is_left_is_the_models_fault(doctor, serve, save, renders):
    report = doctor(serve(answering(lambda request: BAD, StandIn("vllm", renders))).url, save("ask.json", ASK))
    assert outcome(report) == ("broken", "ARG_INVALID", "model")
    assert (report["alternative"] is None) == renders


def test_a_prompt_that_fills_the_context(doctor, serve, save):
    server = answering(lambda request: completion("Hi.", usage=(40000, 2)), StandIn("vllm", True, context=40000))
    report = doctor(serve(server).url, save("ask.json", ASK))
    assert outcome(report) == ("broken", "PROMPT_TRUNCATED", "server")
    assert report["cause"]["action"]["set"]["--max-model-len"] == "80000"


@pytest.mark.parametrize(
    ("without_pattern", "expected"),
    [
        (GOOD, ("TOOL_KEYWORD_UNSUPPORTED", "client")),
        (completion(calls=[call("{", "get_order")]), ("ARG_INVALID", "model")),
    ],
)
def test_a_restricted_keyword_is_the_cause_if_the_request_works_without_it(
    doctor, serve, save, without_pattern, expected
):
    def answer(request):
        return BAD if "pattern" in str(request) else without_pattern

    server = serve(answering(answer, signs={"system_fingerprint": "b9000-abc123"}))
    assert outcome(doctor(server.url, save("ask.json", ASK)))[1:] == expected


def test_a_restricted_keyword_is_a_warning_if_the_request_works(doctor, serve, save):
    server = serve(answering(lambda request: GOOD, signs={"system_fingerprint": "b9000-abc123"}))
    report = doctor(server.url, save("ask.json", ASK))
    assert outcome(report) == READY
    assert "TOOL_KEYWORD_UNSUPPORTED" in [finding["code"] for finding in report["findings"]]


def test_a_stream_that_fails_alone(doctor, serve, save):
    server = serve(answering(lambda request: streamed(BAD) if request["stream"] else GOOD))
    assert outcome(doctor(server.url, save("ask.json", ASK | {"stream": True})))[1:] == ("STREAM_DIVERGES", "server")
