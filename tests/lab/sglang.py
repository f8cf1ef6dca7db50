"""The real SGLang server, without its scheduler. The model is served as `lab`."""

from tests.lab.installation import LAB, require
from tests.lab.model_folder import serve_folder
from tests.lab.profiles import Profile

PYTHON = LAB / "sglang/bin/python"


def _profile(cause, layer, model, flags="", **more):
    return Profile(cause, layer, flags, model=model, server="sglang", **more)


def parsers(tool, reasoning=""):
    flags = f"--tool-call-parser {tool}"
    return f"{flags} --reasoning-parser {reasoning}" if reasoning else flags


QWEN, QWEN3 = parsers("qwen"), parsers("qwen", "qwen3")
IQUEST, NEMOTRON = parsers("iquest_q1", "iquest_q1"), parsers("qwen3_coder", "nemotron_3")
PROFILES = {
    "healthy": _profile(None, None, "granite", QWEN),
    "api-key": _profile("AUTH_FAILED", "client", "qwen3", QWEN3 + " --api-key lab-key"),
    "small-context": _profile("CONTEXT_TOO_SMALL", "server", "qwen3", QWEN3 + " --context-length 256"),
    "no-parser": _profile("CALL_IN_CONTENT", "server", "granite"),
    "chatml": _profile("TOOLS_IGNORED", "template", "granite", QWEN + " --chat-template chatml"),
    "iquest": _profile(None, None, "iquest-q1", IQUEST),
    "iquest-no-flags": _profile("CALL_IN_CONTENT", "server", "iquest-q1"),
    "iquest-no-reasoning": _profile("THINK_IN_CONTENT", "server", "iquest-q1", parsers("iquest_q1")),
    "nemotron": _profile(None, None, "nemotron-3", NEMOTRON),
    "nemotron-long-thought": _profile(None, None, "nemotron-3", NEMOTRON + " --context-length 4096", thought=300),
    "nemotron-no-flags": _profile("CALL_IN_CONTENT", "server", "nemotron-3"),
    "nemotron-qwen": _profile("CALL_LOST", "server", "nemotron-3", parsers("qwen", "nemotron_3")),
    "qwen3": _profile(None, None, "qwen3", QWEN3),
    "qwen3-xml-parser": _profile("CALL_LOST", "server", "qwen3", parsers("qwen3_coder", "qwen3")),
    "coder-needless-reasoning": _profile(
        "CALL_IN_REASONING", "server", "qwen3-coder", parsers("qwen3_coder", "deepseek-r1")
    ),
}


def serve(profile):
    require("llama.cpp", "sglang")
    command = [PYTHON, "-m", "tests.lab.engines.sglang_engine", "--device", "cpu", "--model-path"]
    return serve_folder(profile, lambda folder: [*command, folder], {"SGLANG_HOST_IP": "127.0.0.1"})
