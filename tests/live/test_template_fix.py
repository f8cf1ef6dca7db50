"""Mended templates on the real servers."""

import json
import shlex
import subprocess
import urllib.error
import urllib.request

import pytest

from tests.lab import ollama as ollama_lab
from tests.lab.installation import GRANITE_FOLDER
from tests.lab.model_folder import template_path, template_text
from tests.lab.profiles import Profile
from tests.lab.sample import sampled
from tests.lab.servers import ALL_PROFILES
from tests.templates.made import EACH, ORDER, TOOLS, request, strict_template, template

pytestmark = pytest.mark.live
QWEN = "qwen3.5"
PARSERS = "--tool-call-parser qwen3_coder --reasoning-parser qwen3"


def parts(text):
    return [{"type": "text", "text": text}]


CALL = {"id": "call00001", "type": "function", "function": {"name": "order", "arguments": '{"title": "Mark6"}'}}
AWKWARD = {
    "tools": TOOLS,
    "messages": [
        {"role": "system", "content": "Mark1"},
        {"role": "developer", "content": parts("Mark2")},
        {"role": "user", "content": parts("Mark3")},
        {"role": "user", "content": "Mark4"},
        {"role": "system", "content": "Mark5"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call00001", "content": parts("Mark7")},
    ],
}


def post(url, route, body):
    """The reply, or None if the server refuses."""
    sent = urllib.request.Request(
        url.removesuffix("/v1") + route, json.dumps(body).encode(), {"content-type": "application/json"}
    )
    try:
        with urllib.request.urlopen(sent) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        error.close()
        return None


def served_prompt(url, body):
    """On vLLM and SGLang."""
    tokens = post(url, "/tokenize", {"model": "lab", **body})["tokens"]
    reply = post(url, "/detokenize", {"model": "lab", "tokens": tokens, "skip_special_tokens": False})
    return reply.get("prompt") or reply["text"]


def holds_every_mark_in_order(prompt):
    places = [prompt.find(f"Mark{number}") for number in range(1, 8)]
    return -1 not in places and places == sorted(places) and "'text'" not in prompt


@pytest.fixture
def fixed(cli, tmp_path):
    def fix(source):
        output = tmp_path / "fixed.jinja"
        assert cli("template", "fix", source, "--output", output).status == 0
        return output

    return fix


@pytest.fixture
def mended_qwen(fixed):
    template_text(QWEN)  # fetches it
    return fixed(template_path(QWEN))


@pytest.mark.sample
def test_llama_cpp_takes_an_awkward_conversation_only_after_the_fix(lab, save, fixed):
    source, prompts = save("strict.jinja", strict_template()), []
    for path in (source, fixed(source)):
        with lab(Profile(flags=f"-c 512 --chat-template-file {path}")) as url:
            prompts.append([post(url, "/apply-template", body) for body in (request(), AWKWARD)])
    (plain_before, awkward_before), (plain_after, awkward_after) = prompts
    assert plain_before and plain_after == plain_before
    assert awkward_before is None and holds_every_mark_in_order(awkward_after["prompt"])


PYTHON_CALL = "[{{ c.function.name }}(" + EACH + "{{ k }}={{ '%s' | format(v) }}{% endfor %})]"
EDITED = {
    "a Python call": template("<tool_call>…</tool_call>", "Python", call=PYTHON_CALL),
    "one call a turn": template("m.tool_calls or []", "([m.tool_calls[0]] if m.tool_calls else [])"),
    "append": "{%- set all = [] %}{%- for m in messages %}{%- set _ = all.append(m) %}{%- endfor %}"
    + template("for m in messages", "for m in all"),
    "no opening": template("if add_generation_prompt", "if false"),
}


@pytest.mark.parametrize("name", sampled(EDITED, "a Python call"))
def test_llama_cpp_renders_a_mend_as_python_does(cli, lab, save, fixed, name):
    path = fixed(save("source.jinja", EDITED[name]))
    body = request(ORDER | {"gift": True, "to": [{"name": "Ann", "note": None}]})
    *earlier, turn, result = body["messages"]
    turn["tool_calls"].append(CALL)
    body["messages"] = [*earlier, turn, result, result | {"tool_call_id": CALL["id"]}]
    with lab(Profile(flags=f"-c 512 --chat-template-file {path}")) as url:
        served = post(url, "/apply-template", body)["prompt"]
    rendered = cli("template", "render", path, save("request.json", body)).raw.decode()
    # The ends differ, since llama.cpp sets enable_thinking itself.
    assert served.rpartition("<|open|>assistant")[0] == rendered.rpartition("<|open|>assistant")[0]


def test_vllm_serves_a_mended_template(cli, lab, mended_qwen):
    flags = f"--enable-auto-tool-choice {PARSERS} --chat-template {mended_qwen}"
    with lab(Profile(flags=flags, model=QWEN, server="vllm")) as url:
        assert holds_every_mark_in_order(served_prompt(url, AWKWARD))
        assert cli("doctor", "--json", "--base-url", url).json["verdict"] == "ready"


def test_pi_fails_on_sglang_with_qwens_template_and_finishes_after_doctors_fix(cli, lab, run_agent):
    template_text(QWEN)
    profile = Profile(flags=PARSERS, model=QWEN, server="sglang")
    with lab(profile) as url:
        assert not run_agent("pi", url).done
        report = cli("doctor", "--json", "--agent", "pi", "--template", template_path(QWEN), "--base-url", url).json
    with lab(profile.after(report["cause"]["action"])) as url:
        assert run_agent("pi", url).done
        assert holds_every_mark_in_order(served_prompt(url, AWKWARD))


@pytest.mark.parametrize("name", sampled(["drop-results", "raise-on-tool", "wrong-markers", "chatml"], "drop-results"))
def test_doctor_hands_llama_cpp_a_template_that_works(cli, lab, name):
    profile = ALL_PROFILES[name]
    options = [] if profile.edits else ["--template", GRANITE_FOLDER]
    with lab(profile) as url:
        cause = cli("doctor", "--json", "--base-url", url, *options).json["cause"]
    assert cause["action"]["set"]["--chat-template-file"] in cause["fix"]
    assert bool(cause["line"]) == bool(profile.edits)
    with lab(profile.after(cause["action"])) as url:
        assert cli("doctor", "--json", "--base-url", url).json["verdict"] == "ready"


def test_doctor_writes_a_modelfile_that_gives_an_ollama_model_its_tools(cli, tmp_path):
    with ollama_lab.serve(OLLAMA_MODELS=str(tmp_path / "models")) as url:
        doctor = ("doctor", "--json", "--base-url", url, "--model", "bare")
        assert "--template MODEL" in cli(*doctor).json["cause"]["fix"]
        _, *arguments = shlex.split(cli(*doctor, "--template", GRANITE_FOLDER).json["cause"]["fix"].split("`")[1])
        environment = {"OLLAMA_HOST": url, "HOME": str(tmp_path)}
        subprocess.run([ollama_lab.PROGRAM, *arguments], env=environment, check=True, capture_output=True)
        assert cli(*doctor).json["verdict"] == "ready"
