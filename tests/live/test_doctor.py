from itertools import product

import pytest

from tests.doctor.faults import FAULTS
from tests.doctor.gateway import USAGES, gateway
from tests.doctor.reading import READY, expected, outcome
from tests.doctor.tapes import BLACK_BOX, OLLAMA
from tests.lab.llama_cpp import PROFILES
from tests.lab.sample import sampled

pytestmark = pytest.mark.live


@pytest.fixture
def doctor(cli):
    return lambda url, *words: outcome(cli("doctor", "--base-url", url, "--model", "granite", "--json", *words).json)


@pytest.mark.parametrize(
    "name", sampled(PROFILES, "healthy", "api-key", "skip-parsing", "small-context", "drop-results")
)
def test_each_profile_gets_its_cause_and_layer(doctor, lab, name):
    with lab(name) as url:
        assert doctor(url) == expected(PROFILES[name])
        if name in BLACK_BOX:
            for usage in ("true", "missing"):
                with gateway(url, USAGES[usage]) as hidden:
                    assert doctor(hidden) == expected(PROFILES[name]), usage


@pytest.mark.parametrize("name", sampled(FAULTS, "foreign-markers"))
def test_further_faults(doctor, lab, name):
    with lab(FAULTS[name]) as url:
        assert doctor(url) == expected(FAULTS[name])


def test_healthy_behind_a_gateway_without_usage(doctor, healthy):
    with gateway(healthy, USAGES["missing"]) as url:
        assert doctor(url) == READY


@pytest.mark.parametrize("protocol", sampled(["openai-responses", "anthropic"], "anthropic"))
def test_other_protocols(doctor, healthy, protocol):
    assert doctor(healthy, "--protocol", protocol) == READY


@pytest.mark.parametrize(
    ("model", "protocol"), sampled(product(OLLAMA, ["openai-chat", "ollama"]), ("granite", "ollama"))
)
def test_ollama(doctor, ollama, model, protocol):
    assert doctor(ollama, "--model", model, "--protocol", protocol) == OLLAMA[model]
