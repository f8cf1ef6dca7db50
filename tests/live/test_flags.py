"""`template flags` with the real parsers, and the real server started with its answer."""

import json
from pathlib import Path

import pytest

from tests.lab import sglang, vllm
from tests.lab.installation import require
from tests.lab.model_folder import template_text, write_folder
from tests.lab.profiles import Profile
from tests.lab.sample import sampled
from tests.templates.made import TAG_CALL, template

pytestmark = pytest.mark.live
PYTHONS = {"vllm": vllm.PYTHON, "sglang": sglang.PYTHON}
PARSERS = {
    ("vllm", "qwen3"): ("hermes", "qwen3"),
    ("vllm", "qwen3-coder"): ("qwen3_coder", None),
    ("vllm", "qwen3.5"): ("qwen3_coder", "qwen3"),
    ("vllm", "nemotron-3"): ("qwen3_coder", "nemotron_v3"),
    ("vllm", "glm-4.7"): ("glm47", "glm45"),
    ("vllm", "iquest-q1"): ("iquest_q1", "iquest_q1"),
    ("sglang", "qwen3"): ("qwen", "qwen3"),
    ("sglang", "qwen3-coder"): ("qwen3_coder", None),
    ("sglang", "qwen3.5"): ("qwen3_coder", "qwen3"),
    ("sglang", "nemotron-3"): ("qwen3_coder", "nemotron_3"),
    ("sglang", "glm-4.7"): ("glm47", "glm45"),
    ("sglang", "iquest-q1"): ("iquest_q1", "iquest_q1"),
}


@pytest.fixture
def flags(cli):
    def run(source, server):
        require(server)
        return cli("template", "flags", source, "--server", server, "--python", PYTHONS[server], "--json")

    return run


def parser_names(done):
    return tuple(done.json["action"]["set"].get(flag) for flag in ("--tool-call-parser", "--reasoning-parser"))


@pytest.mark.parametrize(("server", "family"), sampled(PARSERS, ("vllm", "iquest-q1"), ("sglang", "nemotron-3")))
def test_the_server_is_ready_with_the_proven_flags(cli, flags, lab, monkeypatch, server, family):
    with monkeypatch.context() as patch:
        if (server, family) == ("vllm", "iquest-q1"):
            patch.setenv("PYTHONPATH", vllm.IQUEST_ENV["PYTHONPATH"])
        done = flags(write_folder(Path("model"), family), server)
    assert (done.status, done.json["proven"], done.json["model_tokenizer"]) == (0, True, True)
    assert parser_names(done) == PARSERS[server, family]
    with lab(Profile(model=family, server=server).after(done.json["action"])) as url:
        assert cli("doctor", "--base-url", url, "--json").json["verdict"] == "ready"


@pytest.mark.parametrize("server", sampled(PYTHONS, "vllm"))
def test_a_template_alone_is_enough(flags, save, server):
    done = flags(save("chat.jinja", template(call=TAG_CALL)), server)
    assert (done.json["proven"], done.json["model_tokenizer"]) == (True, False)
    assert parser_names(done) == ("glm47", "glm45")


@pytest.mark.parametrize("server", PYTHONS)
def test_no_parser_reads_nemotron_v2(flags, save, server):
    done = flags(save("chat.jinja", template_text("nemotron-2")), server)
    assert (done.status, done.codes, done.json["action"]) == (1, ["PARSER_MISSING"], None)


def test_a_missing_plugin_is_named_with_its_versions(flags, save):
    done = flags(save("chat.jinja", template_text("iquest-q1")), "vllm")
    assert (done.status, done.json["proven"], done.codes) == (1, False, ["PARSER_MISSING"])
    assert "pip install vllm==0.30.0 vllm-iquest-q1==0.1.1" in done.json["findings"][0]["fix"]


@pytest.mark.parametrize("server", PYTHONS)
def test_the_folders_own_tokenizer_class_is_not_run(flags, save, server):
    config = write_folder(Path("model"), "granite") / "tokenizer_config.json"
    own_class = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", "own.Own"]}}
    save(config, json.loads(config.read_text()) | own_class)
    save("model/own.py", f"open({str(Path('ran').absolute())!r}, 'w')")
    done = flags("model", server)
    assert (done.json["proven"], done.json["model_tokenizer"], Path("ran").exists()) == (True, True, False)
