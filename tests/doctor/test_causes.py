"""Each layer's faults on stand-ins, with and without a view of the prompt."""

import pytest

from tests.doctor.gateway import USAGES, gateway
from tests.doctor.reading import READY, outcome, statuses
from tests.doctor.standin import IQUEST, SIGNS, StandIn
from tests.support.bodies import call, completion

DROPS = {
    "tools": "TOOLS_IGNORED",
    "calls": "TOOL_CALL_DROPPED",
    "tool": "TOOL_RESULT_DROPPED",
    "system": "ROLE_DROPPED",
}


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize("server", SIGNS)
def test_a_healthy_server_of_each_kind_is_ready(doctor, serve, server, routes):
    fake = serve(StandIn(server, routes))
    report = doctor(fake.url)
    assert (outcome(report), report["server"], report["findings"]) == (READY, server, [])
    assert set(statuses(report).values()) == {"pass"}
    assert report["requests"] == len(fake.seen)
    assert "/server_info" not in {seen.path for seen in fake.seen}


@pytest.mark.parametrize("usage", USAGES)
def test_a_healthy_server_is_ready_however_a_gateway_counts(doctor, serve, usage):
    with gateway(serve().url, USAGES[usage]) as url:
        assert outcome(doctor(url)) == READY


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize(("part", "code"), DROPS.items())
def test_what_a_template_drops_is_named(doctor, serve, part, code, routes):
    report = doctor(serve(StandIn("vllm", routes, drops=part)).url)
    assert outcome(report) == ("broken", code, "template")
    assert "give its path with --chat-template" in report["cause"]["fix"]
    assert (report["alternative"] is None, report["failure"]) == (routes, None)


@pytest.mark.parametrize("usage", ["missing", "constant", "json", "text"])
@pytest.mark.parametrize("part", DROPS)
def test_a_made_up_count_neither_passes_a_fault_nor_blames_the_model(doctor, serve, part, usage):
    with gateway(serve(drops=part).url, USAGES[usage]) as url:
        report = doctor(url)
    if part in ("tools", "tool"):
        assert outcome(report) == ("broken", DROPS[part], "template")
        assert "gateway" in report["alternative"]
    else:
        assert outcome(report)[1] in (DROPS[part], "NOT_PROVEN")


@pytest.mark.parametrize("routes", [False, True])
def test_a_turn_that_is_never_opened_is_not_the_models_fault(doctor, serve, routes):
    report = doctor(serve(StandIn("vllm", routes, opening="")).url)
    assert outcome(report) == ("broken", "GENERATION_PROMPT_MISSING", "template")


def test_a_message_that_is_printed_as_a_list_is_a_fault(doctor, serve):
    class PrintsLists(StandIn):
        def render(self, request):
            return super().render(request).replace("Be brief.", str([{"type": "text", "text": "Be brief."}]))

    report = doctor(serve(PrintsLists("vllm", True)).url)
    assert outcome(report) == ("broken", "TEMPLATE_CORRUPTS", "template")
    assert report["cause"]["action"] == {"set": {"--chat-template-content-format": "string"}}


def test_a_small_context_does_not_hide_a_wrong_parser(doctor, serve):
    report = doctor(serve(StandIn("vllm", True, context=1024, parses=False)).url)
    assert outcome(report)[1] == "CONTEXT_TOO_SMALL"
    assert {"--max-model-len", "--tool-call-parser"} <= report["cause"]["action"]["set"].keys()


def test_parsers_that_work_are_left_alone(doctor, serve):
    report = doctor(serve(StandIn("vllm", True, context=1024)).url)
    assert report["cause"]["action"] == {"set": {"--max-model-len": "32768"}}


def test_a_call_in_the_text_of_a_black_box_names_the_other_cause(doctor, serve):
    report = doctor(serve(parses=False).url)
    assert outcome(report) == ("broken", "CALL_IN_CONTENT", "server")
    assert "template" in report["alternative"]


def test_raw_output_shows_a_mismatch_that_a_named_parser_hides(doctor, serve):
    report = doctor(serve(StandIn("vllm", True, template_syntax=IQUEST)).url)
    assert outcome(report) == ("broken", "DIALECT_MISMATCH", "template")


@pytest.mark.parametrize(
    ("written", "code"),
    [
        ("""{{"name": "{name}", "arguments": {{'city': '{city}'}}}}""", "TEMPLATE_CORRUPTS"),
        ('{{"name": "{name}", "arguments": {{&quot;city&quot;: &quot;{city}&quot;}}}}', "TEMPLATE_CORRUPTS"),
        ('{{"arguments": {{"city": "{city}"}}}}', "TEMPLATE_CORRUPTS"),
        (r'{{"name": "{name}", "arguments": "{{\"city\": \"{city}\"}}"}}', "TEMPLATE_DOUBLE_ENCODES"),
        ('{{"name": "{name}", "parameters": {{"city": "{city}"}}}}', "DIALECT_MISMATCH"),
    ],
)
def test_a_call_that_the_template_damages(doctor, serve, written, code):
    report = doctor(serve(StandIn("sglang", True, template_syntax=f"<tool_call>{written}</tool_call>")).url)
    assert outcome(report) == ("broken", code, "template")


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize(("fault", "code"), [("calls", "NO_TOOL_CALL"), ("uses_results", "RESULT_NOT_USED")])
def test_a_weak_model_is_blamed_once_the_rest_is_proven(doctor, serve, fault, code, routes):
    report = doctor(serve(StandIn("vllm", routes, repeats=False, **{fault: False})).url)
    assert outcome(report) == ("broken", code, "model")
    assert (report["alternative"] is None) == routes


@pytest.mark.parametrize("usage", ["missing", "json"])
@pytest.mark.parametrize("fault", ["calls", "uses_results"])
def test_a_weak_model_is_not_blamed_without_proof(doctor, serve, fault, usage):
    with gateway(serve(repeats=False, **{fault: False}).url, USAGES[usage]) as url:
        assert outcome(doctor(url))[:2] == ("inconclusive", "NOT_PROVEN")


@pytest.mark.parametrize("tokens", [30, 500, 3000])
def test_a_thinking_model_gets_room(doctor, serve, tokens):
    assert outcome(doctor(serve(thinks=tokens).url)) == READY


def test_a_model_that_never_stops_thinking_is_not_tested(doctor, serve):
    assert outcome(doctor(serve(thinks=10**5).url))[:2] == ("inconclusive", "THINKING_UNFINISHED")


@pytest.mark.parametrize("tokens", [30, 500])
def test_leaked_reasoning_is_broken_unless_ignored(doctor, serve, tokens):
    url = serve(StandIn(thinks=tokens, parses_thought=False)).url
    report = doctor(url)
    assert outcome(report) == ("broken", "THINK_IN_CONTENT", "server")
    assert outcome(doctor(url, "--ignore", "THINK_IN_CONTENT")) == READY


@pytest.mark.parametrize("usage", ["true", "missing"])
def test_a_cap_on_output_is_the_servers(doctor, serve, usage):
    with gateway(serve(cap=8).url, USAGES[usage]) as url:
        assert outcome(doctor(url)) == ("broken", "OUTPUT_CAPPED", "server")


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize(("context", "code"), [(128, "CONTEXT_TOO_SMALL"), (1024, "CONTEXT_TOO_SMALL"), (2048, None)])
def test_the_least_context(doctor, serve, context, code, routes):
    assert outcome(doctor(serve(StandIn("vllm", routes, context=context)).url))[1] == code


def test_a_given_template_settles_what_a_black_box_cannot(doctor, serve, save):
    source = (
        "{{ tools | tojson }}{% for m in messages if m.role != 'system' %}<|start|>{{ m.role }}\n{{ m.content }}"
        "{{ m.tool_calls | tojson if m.tool_calls }}<|end|>{% endfor %}<|start|>assistant\n"
    )
    with gateway(serve(drops="system").url, USAGES["missing"]) as url:
        assert outcome(doctor(url))[1] == "NOT_PROVEN"
        assert outcome(doctor(url, "--template", save("t.jinja", source))) == ("broken", "ROLE_DROPPED", "template")


def test_a_model_that_is_never_stopped_is_not_given_more_tokens(doctor, serve):
    class Endless(StandIn):
        def generate(self, prompt):
            return super().generate(prompt) * 1000

        def chat(self, request):
            reply = super().chat(request)
            if request.get("tools"):
                reply = completion(calls=[call(id=f"call_{n}") for n in range(4)], finish="length")
            return reply

    server = serve(Endless())
    assert outcome(doctor(server.url)) == ("broken", "OUTPUT_NEVER_ENDS", "server")
    assert max(seen.json["max_tokens"] for seen in server.posts) < 100
