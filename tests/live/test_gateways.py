"""Doctor through the real LiteLLM, and the causes that look like the model's on real servers."""

import shlex
import sys
from pathlib import Path

import pytest

from iqprobe.prompts.conversations import WEATHER_PROMPT, WEATHER_TOOL, function_tool
from tests.doctor.reading import READY, outcome
from tests.lab import ollama as ollama_lab
from tests.lab.servers import ALL_PROFILES

pytestmark = pytest.mark.live
MCP_SERVER = shlex.join([sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_server.py"), "paged"])


@pytest.fixture
def doctor(cli):
    return lambda url, *words: cli("doctor", "--json", "--timeout", 300, "--base-url", url, *words).json


def ask(question, *tools):
    return {"messages": [{"role": "user", "content": question}], "tools": tools, "temperature": 0, "max_tokens": 40}


@pytest.mark.sample
def test_litellm_in_front_of_a_sound_vllm(doctor, fake, healthy_vllm, litellm_gateway):
    dead = fake()
    dead.stop()
    sound = {"model": "hosted_vllm/lab", "api_base": healthy_vllm}
    models = {
        "sound": sound,
        "dropping": sound | {"additional_drop_params": ["tools"]},
        "dead": sound | {"api_base": dead.url},
    }
    with litellm_gateway(models) as url:
        for protocol in ("openai-chat", "anthropic", "openai-responses"):
            report = doctor(url, "--model", "sound", "--protocol", protocol)
            assert (outcome(report), report["gateway"]) == (READY, "litellm")
            report = doctor(url, "--model", "dropping", "--protocol", protocol, "--upstream", healthy_vllm)
            assert outcome(report) == ("broken", "TOOLS_IGNORED", "transport"), protocol
            assert "additional_drop_params" in report["cause"]["fix"]
            assert outcome(doctor(url, "--model", "dead", "--protocol", protocol))[:2] == (
                "inconclusive",
                "UNAVAILABLE",
            )
        assert "LiteLLM" in doctor(url, "--model", "dropping")["cause"]["doubt"]
        assert "api_base" in doctor(url, "--model", "dead", "--upstream", healthy_vllm)["cause"]["fix"]


def test_the_fix_for_a_server_behind_litellm_works(doctor, lab, litellm_gateway):
    def diagnose(profile):
        with lab(profile) as server, litellm_gateway({"m": {"model": "hosted_vllm/lab", "api_base": server}}) as url:
            return doctor(url, "--upstream", server)

    broken = ALL_PROFILES["vllm/qwen3-xml-parser"]
    report = diagnose(broken)
    assert report["upstream"]["at_fault"] == "server"
    assert outcome(diagnose(broken.after(report["cause"]["action"]))) == READY


def test_litellms_ollama_prefix(doctor, ollama, litellm_gateway):
    models = {prefix: {"model": f"{prefix}/granite", "api_base": ollama} for prefix in ("ollama", "ollama_chat")}
    with litellm_gateway(models) as url:
        assert "`model: ollama_chat/granite`" in doctor(url, "--model", "ollama")["cause"]["fix"]
        assert outcome(doctor(url, "--model", "ollama_chat")) == READY


def test_ollama_cuts_a_long_tool_list(cli, doctor, save):
    text = {"type": "string"}
    others = [function_tool(f"change_row_{number}", "Change a row.", row=text, note=text) for number in range(50)]
    request = save("ask.json", ask(WEATHER_PROMPT, WEATHER_TOOL, *others))
    with ollama_lab.serve(OLLAMA_CONTEXT_LENGTH="2048") as url:
        probed = cli("tool-probe", request, "--json", "--timeout", 300, "--base-url", url, "--model", "granite")
        assert probed.codes[0] == "PROMPT_TRUNCATED"
        assert outcome(doctor(url, request, "--model", "granite")) == ("broken", "PROMPT_TRUNCATED", "server")


@pytest.mark.sample
def test_mcp_tools_on_llama_cpp(cli, lab):
    with lab("healthy") as url:
        rows = cli("tools", "--mcp", MCP_SERVER, "--probe", "--json", "--base-url", url).json["probes"]
    assert [(row["accepted"], row["reaches_prompt"]) for row in rows] == [(True, True)] * 3
    assert (rows[0]["valid_call"], rows[2]["valid_call"]) == (True, True)
    assert rows[1]["valid_call"] or "[0-9]" in rows[1]["findings"][0]["fix"]  # llama.cpp may mishandle its pattern
    assert not Path("called.txt").exists()
