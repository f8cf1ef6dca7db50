import json
import urllib.request

import pytest

from tests.lab.installation import WEIGHTS
from tests.lab.llama_cpp import PROFILES
from tests.templates.made import request

pytestmark = pytest.mark.live


@pytest.mark.sample
def test_a_healthy_server_passes_and_agrees_with_its_gguf_file(cli, healthy):
    done = cli("template", "audit", "--json", healthy, WEIGHTS)
    served, stored = done.lines
    assert (done.status, served["dialect"], served["facts"]) == (0, "hermes", stored["facts"])
    assert served["tokens"]["eos_token"] == stored["tokens"]["eos_token"]


@pytest.mark.sample
def test_the_prompt_is_the_one_that_the_server_renders(cli, save, healthy):
    url = healthy.removesuffix("/v1") + "/apply-template"
    with urllib.request.urlopen(url, json.dumps(request()).encode()) as reply:
        prompt = json.load(reply)["prompt"]
    assert cli("template", "render", healthy, save("r.json", request())).raw.decode() == prompt


@pytest.mark.parametrize("profile", [name for name, profile in PROFILES.items() if profile.layer == "template"])
def test_each_template_fault_is_named(cli, lab, profile):
    with lab(profile) as url:
        done = cli("template", "audit", "--json", url)
    errors = [finding["code"] for finding in done.json["findings"] if finding["level"] == "error"]
    assert (done.status, errors) == (1, [PROFILES[profile].cause])


@pytest.mark.sample
def test_ollamas_go_template_is_refused_by_name(cli, ollama):
    done = cli("template", "audit", ollama, "--model", "granite")
    assert done.status == 2 and "Go template" in done.out
