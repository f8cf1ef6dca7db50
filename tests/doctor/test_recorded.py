"""Recordings of the real servers, replayed."""

import pytest

from iqprobe.cli.demo import DOCTOR_SEED
from iqprobe.serve.listener import Listener
from iqprobe.serve.mock import Mock
from iqprobe.store.tape import read_tape
from tests.doctor.reading import expected, outcome
from tests.doctor.tapes import BLACK_BOX, OLLAMA, SCRIPTED, tape
from tests.lab.llama_cpp import PROFILES


@pytest.fixture
def replay(doctor, monkeypatch):
    monkeypatch.setattr("iqprobe.cli.doctor.new_seed", lambda: DOCTOR_SEED)

    def run(name, model="granite"):
        exchanges = read_tape(tape(name))
        with Listener(0).in_background(Mock([(name, exchange) for exchange in exchanges])) as url:
            return doctor(f"{url}/v1", "--model", model)

    return run


@pytest.mark.parametrize("name", PROFILES)
def test_each_profile_gets_its_cause_and_layer(replay, name):
    assert outcome(replay(name)) == expected(PROFILES[name])


@pytest.mark.parametrize("name", BLACK_BOX)
@pytest.mark.parametrize("usage", ["true", "missing", "json"])
def test_behind_a_chat_only_gateway(replay, name, usage):
    report = replay(f"{name}-usage-{usage}")
    assert outcome(report) == expected(PROFILES[name])
    assert report["alternative"]


@pytest.mark.parametrize("model", OLLAMA)
def test_ollama(replay, model):
    report = replay(f"ollama-{model}", model)
    assert (outcome(report), report["server"]) == (OLLAMA[model], "ollama")
    assert model == "granite" or "Modelfile" in report["cause"]["fix"]


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("skip-parsing", "--skip-chat-parsing"),
        ("no-jinja", "--jinja"),
        ("special", "--special"),
        ("small-context", "--ctx-size"),
        ("api-prefix", "--api-prefix"),
        ("template-name", "without --chat-template"),
        ("drop-calls", "--chat-template-file"),
    ],
)
def test_the_fix_names_the_flag(replay, name, flag):
    assert flag in replay(name)["cause"]["fix"]


def _parsers(tool, reasoning, *switches):
    return {"set": {**dict.fromkeys(switches), "--tool-call-parser": tool, "--reasoning-parser": reasoning}}


AUTO = "--enable-auto-tool-choice"
ACTIONS = {
    "vllm-iquest-no-flags": _parsers("iquest_q1", "iquest_q1", AUTO),
    "vllm-iquest-hermes": _parsers("iquest_q1", "iquest_q1", AUTO),
    "vllm-qwen3-xml-parser": _parsers("hermes", "qwen3", AUTO),
}


@pytest.mark.parametrize("name", SCRIPTED)
def test_vllm_and_sglang(replay, name):
    report, profile = replay(name, "lab"), SCRIPTED[name]
    assert (outcome(report), report["server"]) == (expected(profile), profile.server)
    assert (report["cause"] or {}).get("action") == ACTIONS.get(name)
    assert not [exchange.url for exchange in read_tape(tape(name)) if "server_info" in exchange.url]


def test_iquests_plugin_is_pinned(replay):
    assert "pip install vllm==0.30.0 vllm-iquest-q1==0.1.1" in replay("vllm-iquest-no-flags", "lab")["cause"]["fix"]


@pytest.mark.parametrize(("name", "server"), [("vllm-qwen3", "vLLM 0.33.0"), ("sglang-qwen3", "SGLang 0.5.23")])
def test_a_bug_report_names_the_servers_version(replay, cli, home, name, server):
    report = replay(name, "lab")
    assert server.endswith(f" {report['server_version']}")
    assert server in cli("report", report["run"]).out
    cli("report", report["run"], "--html", "bug.html")
    assert server in (home / "bug.html").read_text(encoding="utf-8")
