"""Doctor behind a gateway that it recognises, with and without --upstream."""

from pathlib import Path

import pytest

from tests.doctor.gateway import NOT_FOUND, forward
from tests.doctor.reading import READY, outcome
from tests.doctor.standin import StandIn, refusal
from tests.support.bodies import encode
from tests.support.server import Answer

KEY = "gateway-key-0123456789"


def without_tools(request):
    return {key: value for key, value in request.items() if key != "tools"}


@pytest.fixture
def litellm(serve):
    """Start a gateway with LiteLLM's headers that passes on only the chat route, and give its URL."""

    def start(upstream, change=lambda request: request, model="hosted_vllm/m"):
        headers = (("x-litellm-call-id", "1"), ("x-litellm-model-name", model))

        def answer(seen):
            if seen.path != "/v1/chat/completions":
                return NOT_FOUND
            request = change(seen.json)
            got = request if isinstance(request, Answer) else forward(upstream + "/chat/completions", encode(request))
            return got._replace(headers=headers)

        return serve(answer).url

    return start


def listing(*models, **faults):
    server = StandIn(**faults)

    def answer(seen):
        if seen.path == "/v1/models":
            return {"data": [{"id": model} for model in models]}
        if seen.method == "POST" and seen.json.get("model") not in models:
            return refusal(f"The model `{seen.json.get('model')}` does not exist.", 404)
        return server(seen)

    return answer


def test_a_sound_gateway_is_ready_and_nothing_goes_upstream(doctor, serve, litellm):
    unused = serve()
    report = doctor(litellm(serve(server=StandIn("vllm")).url), "--upstream", unused.url)
    assert (outcome(report), report["gateway"], report["server"], report["upstream"]) == (
        READY,
        "litellm",
        "vllm",
        None,
    )
    assert unused.seen == []


@pytest.mark.parametrize("faults", [{"drops": "tools"}, {"calls": False}, {"uses_results": False}, {"parses": False}])
def test_behind_a_gateway_no_cause_is_certain(cli, doctor, serve, litellm, faults):
    report = doctor(litellm(serve(**faults).url))
    assert "LiteLLM" in report["cause"]["doubt"]
    assert report["cause"]["fix"].count("--upstream") == 1
    assert "gateway" in report["alternative"] or "template" in report["alternative"]
    assert "the fault seems to be in" in cli("show", report["run"]).out


def test_dropped_parameters_are_named_without_the_upstream(cli, doctor, serve, litellm):
    url = litellm(serve().url, without_tools)
    assert "additional_drop_params" in doctor(url)["cause"]["doubt"]
    assert "additional_drop_params" in cli("tool-probe", "--base-url", url, "--model", "m").out
    assert "through LiteLLM, which may be the cause" in cli("loop", "--base-url", url, "--model", "m").out


def test_a_gateway_that_drops_the_tools(cli, doctor, serve, litellm, monkeypatch):
    monkeypatch.setenv("IQPROBE_API_KEY", KEY)
    monkeypatch.setenv("IQPROBE_MODEL", "m")
    server, direct = serve(), serve(listing("real"))
    report = doctor(litellm(server.url, without_tools), "--upstream", direct.url, "-H", "x-team: blue")
    assert outcome(report) == ("broken", "TOOLS_IGNORED", "transport")
    assert "additional_drop_params" in report["cause"]["fix"]
    assert (report["cause"]["doubt"], report["cause"]["action"]) == (None, None)
    assert (report["upstream"]["at_fault"], report["upstream"]["model"]) == ("gateway", "real")
    assert not any(seen.headers.keys() & {"authorization", "x-team"} for seen in direct.seen)
    assert not any("tool_calls" in seen.body.decode() and seen.json.get("stream") for seen in direct.posts)
    assert report["requests"] == len(list(Path(report["run"]).rglob("meta.json"))) > len(direct.seen) > 0
    assert "the fault is in LiteLLM" in cli("show", report["run"]).out


def test_a_fault_of_the_server_gets_the_servers_own_fix(doctor, serve, litellm):
    server = serve(StandIn("vllm", True, parses=False))
    alone = doctor(server.url)
    report = doctor(litellm(server.url), "--upstream", server.url)
    assert report["upstream"]["at_fault"] == "server"
    assert report["cause"] == alone["cause"]
    assert "--tool-call-parser hermes" in report["cause"]["fix"]


def test_with_a_fault_in_both_the_servers_comes_first(doctor, serve, litellm):
    server = serve(StandIn("vllm", True, parses=False))
    report = doctor(litellm(server.url, without_tools), "--upstream", server.url)
    assert (report["upstream"]["at_fault"], report["cause"]["code"]) == ("server", "CALL_IN_CONTENT")
    assert "fails only through the gateway" in report["evidence"][-1]


def test_the_ollama_prefix_is_named_without_the_upstream(doctor, serve, litellm):
    report = doctor(litellm(serve(uses_results=False).url, model="ollama/granite"))
    assert outcome(report)[::2] == ("broken", "transport")
    assert "`model: ollama_chat/granite`" in report["cause"]["fix"]


def test_the_upstream_has_a_key_of_its_own(doctor, serve, litellm, monkeypatch):
    sound, key = StandIn(), "server-key-0123456789"
    direct = serve(lambda seen: sound(seen) if key in seen.headers.get("authorization", "") else refusal("No key", 401))
    url = litellm(serve().url, without_tools)
    report = doctor(url, "--upstream", direct.url)
    assert (report["verdict"], report["upstream"]["at_fault"]) == ("broken", None)
    assert "IQPROBE_UPSTREAM_API_KEY" in report["evidence"][-1]
    monkeypatch.setenv("IQPROBE_UPSTREAM_API_KEY", key)
    report = doctor(url, "--upstream", direct.url)
    assert report["upstream"]["at_fault"] == "gateway"
    assert not any(key.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("configured", "words", "tested"),
    [("hosted_vllm/b", [], "b"), ("openai/c", [], None), ("openai/c", ["--upstream-model", "a"], "a")],
)
def test_one_of_several_models_is_chosen_only_by_name(doctor, serve, litellm, configured, words, tested):
    url = litellm(serve().url, without_tools, configured)
    report = doctor(url, "--upstream", serve(listing("a", "b")).url, *words)
    if tested:
        assert (report["upstream"]["model"], report["upstream"]["at_fault"]) == (tested, "gateway")
    else:
        assert "--upstream-model" in report["evidence"][-1]


def test_a_dead_server_is_not_tested_however_the_gateway_words_it(doctor, serve, litellm):
    dead = serve()
    dead.stop()
    report = doctor(litellm(dead.url, lambda request: refusal("Oops", 500)), "--upstream", dead.url)
    assert outcome(report)[:2] == ("inconclusive", "CONNECT_FAILED")


def test_a_gateway_that_cannot_reach_a_live_server(doctor, serve, litellm):
    server = serve()
    url = litellm(server.url, lambda request: refusal("litellm.InternalServerError: Connection error.", 500))
    report = doctor(url, "--upstream", server.url)
    assert (report["verdict"], report["upstream"]["at_fault"]) == ("inconclusive", "gateway")
    assert "api_base" in report["cause"]["fix"]


def test_max_requests_covers_both(doctor, serve, litellm):
    url, direct = litellm(serve().url, without_tools), serve()
    most = doctor(url, "--max-requests", 80)["requests"] + 2
    report = doctor(url, "--upstream", direct.url, "--max-requests", most)
    assert (report["requests"], len(direct.seen), report["upstream"]["at_fault"]) == (most, 2, None)


def test_bad_options_are_refused_before_anything_is_sent(doctor, serve):
    server = serve()
    for words in (["--upstream-model", "m"], ["--upstream", "localhost:8000"], ["--upstream", "unknown"]):
        assert outcome(doctor(server.url, *words))[1] == "BAD_INPUT", words
    assert server.seen == []
