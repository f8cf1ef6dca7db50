import pytest

from tests.lab.model_folder import template_path
from tests.lab.profiles import Profile
from tests.lab.sample import sampled
from tests.lab.vllm import PROFILES, parsers
from tests.live.mending import check_mended, check_profile

pytestmark = pytest.mark.live

SEVERAL_FAULTS = {
    "no-flags-small-context": ("glm-4.7", "--max-model-len 256"),
    "no-flags-output-cap": ("qwen3.5", """--override-generation-config '{"max_new_tokens": 12}'"""),
    "no-flags-content-lists": ("nemotron-3", "--chat-template-content-format openai"),
    "wrong-parser-no-reasoning": ("qwen3", parsers("glm47")),
    "wrong-parser-needless-reasoning": ("qwen3-coder", parsers("hermes", "deepseek_r1")),
    "foreign-template": ("nemotron-3", f"{PROFILES['nemotron'].flags} --chat-template {template_path('glm-4.7')}"),
}


@pytest.mark.parametrize("name", sampled(PROFILES, "iquest-no-flags"))
def test_each_profile_gets_its_cause_and_a_fix_that_works(cli, lab, name):
    check_profile(cli, lab, PROFILES[name])


@pytest.mark.parametrize("name", sampled(SEVERAL_FAULTS, "no-flags-small-context"))
def test_one_restart_mends_several_faults(cli, lab, name):
    model, flags = SEVERAL_FAULTS[name]
    check_mended(cli, lab, Profile(flags=flags, model=model, server="vllm"))


def test_the_messages_route_takes_the_key(cli, lab, monkeypatch):
    monkeypatch.setenv("IQPROBE_API_KEY", "lab-key")
    with lab("vllm/qwen3-api-key") as url:
        assert cli("ping", "--base-url", url, "--protocol", "anthropic").status == 0
