"""Recordings of the real servers, replayed."""

import pytest

from iqprobe.cli.demo import DOCTOR_SEED
from iqprobe.serve.listener import Listener
from iqprobe.serve.mock import Mock
from iqprobe.store.tape import read_tape
from tests.doctor.reading import expected, outcome
from tests.doctor.tapes import BLACK_BOX, OLLAMA, tape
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
