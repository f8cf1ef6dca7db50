"""vLLM."""

from typing import Any

from iqprobe.core.action import Action
from iqprobe.core.paths import as_dict, as_text, dig
from iqprobe.servers.openai_routes import detokenized_prompt, listed_context_length
from iqprobe.servers.server import Parsers, Request, Routes, Server, Signs

# By dialect, from vLLM's registries. A dialect is left out where vLLM has no parser for it.
_PARSERS = {
    "hermes": Parsers("hermes", "qwen3"),
    "jamba": Parsers("jamba"),
    "longcat-json": Parsers("longcat"),
    "mistral-array": Parsers("mistral"),
    "granite-3": Parsers("granite"),
    "granite-20b-fc": Parsers("granite-20b-fc"),
    "functools": Parsers("phi4_mini_json"),
    "llama-3": Parsers("llama3_json"),
    "xlam": Parsers("xlam"),
    "gigachat-3": Parsers("gigachat3"),
    "internlm": Parsers("internlm"),
    "cohere": Parsers("cohere_command4", "cohere_command4"),
    "inkling": Parsers("inkling", "inkling"),
    "apertus": Parsers("apertus"),
    "deepseek-v3": Parsers("deepseek_v3", "deepseek_r1"),
    "deepseek-v3.1": Parsers("deepseek_v31", "deepseek_v3"),
    "kimi-k2": Parsers("kimi_k2", "kimi_k2"),
    "mistral": Parsers("mistral", "mistral"),
    "gpt-oss": Parsers("openai", "openai_gptoss"),
    "gemma-4": Parsers("gemma4", "gemma4"),
    "functiongemma": Parsers("functiongemma"),
    "iquest-q1": Parsers(
        "iquest_q1", "iquest_q1", plugin="vllm-iquest-q1", requirements="vllm==0.30.0 vllm-iquest-q1==0.1.1"
    ),
    "qwen3-coder": Parsers("qwen3_coder", "qwen3"),
    "seed-oss": Parsers("seed_oss", "seed_oss"),
    "hunyuan-v3": Parsers("hy_v3", "hy_v3"),
    "glm-4.5": Parsers("glm45", "glm45"),
    "glm-4.7": Parsers("glm47", "glm45"),
    "minimax-m2": Parsers("minimax_m2", "minimax_m2"),
    "deepseek-v3.2": Parsers("deepseek_v32", "deepseek_v3"),
    "deepseek-v4": Parsers("deepseek_v4", "deepseek_v4", other_flags=(("--tokenizer-mode", "deepseek_v4"),)),
    "step-3": Parsers("step3", "step3"),
    "minicpm-5": Parsers("minicpm5"),
    "kimi-k3": Parsers("kimi_k3", "kimi_k3"),
    "minimax-m3": Parsers("minimax_m3", "minimax_m3"),
    "pythonic": Parsers("pythonic"),
    "llama-4": Parsers("llama4_pythonic"),
    "lfm2": Parsers("lfm2"),
    "olmo-3": Parsers("olmo3", "olmo3"),
}
_SCHEMA_CODES = ("BAD_ARGUMENTS", "ARGS_NOT_OBJECT", "ARG_MISSING_REQUIRED", "ARG_WRONG_TYPE", "ARG_INVALID")
_FIXES = {
    **dict.fromkeys(
        _SCHEMA_CODES, 'Set "strict": true on the tool, so that vLLM makes the arguments follow the schema.'
    ),
    "CALL_ID_REJECTED": "Map each id to nine letters and digits, or restart vLLM with --tokenizer-mode mistral.",
    "ARGS_DOUBLE_ENCODED": "Decode them once more, and check --tool-call-parser: Granite 4 needs granite4, not hermes.",
    "TOOL_CHOICE_IGNORED": 'For "none", restart vLLM with --exclude-tools-when-tool-choice-none. Otherwise upgrade it.',
}


class Vllm(Server):
    name = "vllm"
    title = "vLLM"
    signs = Signs(
        fingerprint=r"vllm-", keys=(("choices", 0, "stop_reason"),), owner="vllm", error=r"--enable-auto-tool-choice"
    )
    fixes = _FIXES
    template_fix = "Restart vLLM with a template that {need}, and give its path with --chat-template."
    has_named_parsers = True
    parsers = _PARSERS
    tool_parser_switches = ("--enable-auto-tool-choice",)
    is_often_hosted = True
    template_publishing = "vLLM publishes it when started with --enable-tokenizer-info-endpoint."

    def context_action(self, tokens: int) -> Action:
        return Action({"--max-model-len": str(tokens)})

    def template_action(self, path: str) -> Action:
        return Action({"--chat-template": path})

    async def chat_template(self, routes: Routes) -> dict[str, Any] | None:
        info = as_dict(await routes.fetch("/tokenizer_info"))
        return info if info.get("chat_template") else None

    async def context_length(self, routes: Routes) -> int | None:
        return await listed_context_length(routes)

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        if prompt := await detokenized_prompt(routes, request):
            return prompt
        # This way also works through a gateway that passes on only the chat route.
        reply = await routes.fetch("/v1/chat/completions", request | {"max_tokens": 1, "return_prompt_text": True})
        return as_text(dig(reply, "prompt_text")) or None
