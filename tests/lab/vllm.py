"""The real `vllm serve`, without its GPU worker. The model is served as `lab`."""

from tests.lab.installation import LAB, require
from tests.lab.llama_cpp import TOOL_BRANCH
from tests.lab.model_folder import serve_folder, template_path
from tests.lab.profiles import Profile

PYTHON = LAB / "vllm/bin/python"
# IQuest-Q1's plugin pins an older vLLM, so both are installed in a folder of their own.
IQUEST_ENV = {"PYTHONPATH": str(LAB / "vllm/iquest")}
_ENV = {
    "VLLM_TARGET_DEVICE": "cpu",  # lets the CUDA wheel start with no GPU; none of its kernels is loaded
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_CACHE_ROOT": str(LAB / "vllm/cache"),
}
_ENGINE_FLAGS = (
    "--distributed-executor-backend tests.lab.engines.vllm_engine.LabExecutor --enforce-eager "
    "--no-enable-prefix-caching --no-enable-chunked-prefill --max-num-batched-tokens 131072"
)


def _profile(cause, layer, model, flags="", **more):
    return Profile(cause, layer, flags, model=model, server="vllm", **more)


def parsers(tool, reasoning=""):
    flags = f"--enable-auto-tool-choice --tool-call-parser {tool}"
    return f"{flags} --reasoning-parser {reasoning}" if reasoning else flags


HERMES, IQUEST, QWEN3 = parsers("hermes"), parsers("iquest_q1", "iquest_q1"), parsers("hermes", "qwen3")
NEMOTRON = parsers("qwen3_coder", "nemotron_v3")
PROFILES = {
    "healthy": _profile(None, None, "granite", HERMES),
    "api-key": _profile("AUTH_FAILED", "client", "granite", HERMES + " --api-key lab-key"),
    "no-auto-choice": _profile("TOOLS_NOT_ENABLED", "server", "granite"),
    "wrong-parser": _profile("CALL_IN_CONTENT", "server", "granite", parsers("pythonic")),
    "needless-reasoning": _profile("CALL_IN_REASONING", "server", "granite", parsers("hermes", "deepseek_r1")),
    "small-context": _profile("CONTEXT_TOO_SMALL", "server", "granite", HERMES + " --max-model-len 256"),
    "output-cap": _profile(
        "OUTPUT_CAPPED", "server", "granite", HERMES + """ --override-generation-config '{"max_new_tokens": 12}'"""
    ),
    "qwen-template": _profile(
        "TURN_MARKERS_WRONG", "template", "granite", f"{HERMES} --chat-template {template_path('qwen3')}"
    ),
    "foreign-template": _profile(
        "TURN_MARKERS_WRONG",
        "template",
        "granite",
        HERMES,
        edits=(("<|start_of_role|>", "<|im_start|>"), ("<|end_of_role|>", "\\n"), ("<|end_of_text|>", "<|im_end|>")),
    ),
    "drop-results": _profile(
        "TOOL_RESULT_DROPPED",
        "template",
        "granite",
        HERMES,
        edits=((TOOL_BRANCH, "{%- elif message.role == 'ipython' %}"),),
    ),
    "raise-on-tool": _profile(
        "TEMPLATE_ERROR",
        "template",
        "granite",
        HERMES,
        edits=((TOOL_BRANCH, TOOL_BRANCH + "{{- raise_exception('Roles must alternate.') }}"),),
    ),
    "iquest": _profile(None, None, "iquest-q1", IQUEST),
    "iquest-long-thought": _profile(None, None, "iquest-q1", IQUEST + " --max-model-len 8192", thought=200),
    "iquest-no-flags": _profile("TOOLS_NOT_ENABLED", "server", "iquest-q1"),
    "iquest-hermes": _profile("CALL_IN_CONTENT", "server", "iquest-q1", parsers("hermes", "iquest_q1")),
    "iquest-no-reasoning": _profile("THINK_IN_CONTENT", "server", "iquest-q1", parsers("iquest_q1")),
    "nemotron": _profile(None, None, "nemotron-3", NEMOTRON),
    "nemotron-long-thought": _profile(None, None, "nemotron-3", NEMOTRON + " --max-model-len 4096", thought=300),
    "nemotron-content-parts": _profile(
        "TEMPLATE_ERROR", "template", "nemotron-3", NEMOTRON + " --chat-template-content-format openai"
    ),
    "nemotron-hermes": _profile("CALL_IN_CONTENT", "server", "nemotron-3", parsers("hermes", "nemotron_v3")),
    "nemotron-no-reasoning": _profile("THINK_IN_CONTENT", "server", "nemotron-3", parsers("qwen3_coder"), thought=30),
    "nemotron2-hermes": _profile("CALL_IN_CONTENT", "server", "nemotron-2", parsers("hermes", "deepseek_r1")),
    "qwen3": _profile(None, None, "qwen3", QWEN3),
    "qwen3-api-key": _profile("AUTH_FAILED", "client", "qwen3", QWEN3 + " --api-key lab-key"),
    "qwen3-xml-parser": _profile("CALL_LOST", "server", "qwen3", parsers("qwen3_coder", "qwen3")),
    "qwen3-no-reasoning": _profile("THINK_IN_CONTENT", "server", "qwen3", HERMES),
    "qwen3-wrong-reasoning": _profile("THINK_IN_CONTENT", "server", "qwen3", parsers("hermes", "deepseek_r1")),
    "coder-needless-reasoning": _profile("EMPTY_MESSAGE", "server", "qwen3-coder", parsers("qwen3_coder", "qwen3")),
}


def serve(profile):
    require("llama.cpp", "vllm")
    env = _ENV | IQUEST_ENV if profile.model == "iquest-q1" else _ENV
    return serve_folder(profile, lambda folder: [LAB / "vllm/bin/vllm", "serve", folder, *_ENGINE_FLAGS.split()], env)
