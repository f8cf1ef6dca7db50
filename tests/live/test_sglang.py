import pytest

from tests.lab.profiles import Profile
from tests.lab.sample import sampled
from tests.lab.sglang import PROFILES, parsers
from tests.live.mending import check_mended, check_profile

pytestmark = pytest.mark.live

SEVERAL_FAULTS = {
    "wrong-parsers-small-context": ("glm-4.7", parsers("qwen", "deepseek-r1") + " --context-length 1024"),
    "wrong-parser-no-reasoning": ("qwen3.5", parsers("hermes")),
    "no-flags-foreign-template": ("nemotron-3", "--chat-template chatml"),
}


@pytest.mark.parametrize("name", sampled(PROFILES, "coder-needless-reasoning"))
def test_each_profile_gets_its_cause_and_a_fix_that_works(cli, lab, name):
    check_profile(cli, lab, PROFILES[name])


@pytest.mark.parametrize("name", SEVERAL_FAULTS)
def test_one_restart_mends_several_faults(cli, lab, name):
    model, flags = SEVERAL_FAULTS[name]
    check_mended(cli, lab, Profile(flags=flags, model=model, server="sglang"))


def test_the_messages_route_takes_the_key(cli, lab, monkeypatch):
    monkeypatch.setenv("IQPROBE_API_KEY", "lab-key")
    with lab("sglang/api-key") as url:
        assert cli("ping", "--base-url", url, "--protocol", "anthropic").status == 0
