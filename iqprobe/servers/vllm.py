"""vLLM."""

from typing import Any

from iqprobe.core.action import Action
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.servers.openai_routes import detokenized_prompt, listed_context_length, listed_model
from iqprobe.servers.package import Package
from iqprobe.servers.server import ModelDetails, Parsers, Request, RoleChanges, Routes, Server, Signs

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
    "cohere": Parsers("cohere_command4", "cohere_command4", plugin="cohere-melody"),
    "inkling": Parsers("inkling", "inkling"),
    "apertus": Parsers("apertus"),
    "dots-json": Parsers("dots", "qwen3"),
    "k2-horizon-json": Parsers("k2_horizon", "k2_horizon"),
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
    "hunyuan-v4": Parsers("hy_v4", "hy_v4"),
    "beam": Parsers("beam", "beam"),
    "plamo-3": Parsers("plamo3", "plamo3"),
    "glm-4.5": Parsers("glm45", "glm45"),
    "glm-4.7": Parsers("glm47", "glm45"),
    "k2-horizon": Parsers("k2_horizon", "k2_horizon"),
    "minimax-m2": Parsers("minimax_m2", "minimax_m2"),
    "dots": Parsers("dots", "qwen3"),
    "deepseek-v3.2": Parsers("deepseek_v32", "deepseek_v3"),
    "deepseek-v4": Parsers("deepseek_v4", "deepseek_v4", other_flags=(("--tokenizer-mode", "deepseek_v4"),)),
    "deepseek-v4.1": Parsers("deepseek_v41", "deepseek_v41", other_flags=(("--tokenizer-mode", "deepseek_v41"),)),
    "step-3": Parsers("step3", "step3"),
    "muse-glimmer": Parsers("muse_glimmer", "muse_glimmer"),
    "minicpm-5": Parsers("minicpm5"),
    "kimi-k3": Parsers("kimi_k3", "kimi_k3"),
    "minimax-m3": Parsers("minimax_m3", "minimax_m3"),
    "pythonic": Parsers("pythonic"),
    "llama-4": Parsers("llama4_pythonic"),
    "lfm2": Parsers("lfm2"),
    "olmo-3": Parsers("olmo3", "olmo3"),
}
_FAMILY_PARSERS = {
    "granite-4": Parsers("granite4"),
    "ernie-4.5": Parsers("ernie45", "ernie45"),
    "hunyuan-a13b": Parsers("hunyuan_a13b", "hunyuan_a13b"),
    "command-r7b": Parsers("cohere_command3", "cohere_command3", plugin="cohere-melody"),
    "nemotron-3": Parsers("qwen3_coder", "nemotron_v3"),
    "step-3.5": Parsers("step3p5", "step3p5"),
    "step-5": Parsers("step5", "step5"),
    "mimo": Parsers("mimo", "mimo"),
    "poolside": Parsers("poolside_v1", "poolside_v1"),
    "ling3": Parsers("ling3", "ling3"),
}
# Without these tokens a reasoning parser stops vLLM from starting, and a tool parser fails every request.
_PARSER_TOKENS = {
    **dict.fromkeys(("deepseek_r1", "ernie45", "poolside_v1"), ("<think>", "</think>")),
    **dict.fromkeys(("deepseek_v3", "deepseek_v31"), ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")),
    "jamba": ("<tool_calls>", "</tool_calls>"),
    "lfm2": ("<|tool_call_start|>", "<|tool_call_end|>"),
    "llama3_json": ("<|python_tag|>",),
    "mistral": ("[TOOL_CALLS]",),
}
_ACTIONS = {"OUTPUT_CAPPED": Action(remove=("--override-generation-config", "--generation-config"))}
_SCHEMA_CODES = ("BAD_ARGUMENTS", "ARGS_NOT_OBJECT", "ARG_MISSING_REQUIRED", "ARG_WRONG_TYPE", "ARG_INVALID")
# vLLM 0.30 does not start with --tool-strict-level, so the flag is never an action.
_STRICT = 'Set "strict": true on the tool. vLLM 0.33 does that for every tool with --tool-strict-level parameter.'
_FIXES = {
    **dict.fromkeys(_SCHEMA_CODES, _STRICT),
    "ARG_MISSING_REQUIRED": f"{_STRICT} If it runs with --speculative-config, test without that.",
    "UNKNOWN_TOOL": "Send the model the valid names. vLLM 0.33 allows no others with --tool-strict-level function.",
    "OUTPUT_CAPPED": "The cap is max_new_tokens in one of these. To keep their other settings, delete only that key.",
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
    actions = _ACTIONS
    fixes = _FIXES
    template_fix = "Restart vLLM with a template that {need}, and give its path with --chat-template."
    role_changes = RoleChanges(
        renames_developer=("openai-chat", "openai-responses"),
        keeps_developer=('"developer"', "'developer'"),
        gathers_after_renaming=True,
        gathers_system=("anthropic",),
    )
    own_template_action = Action(remove=("--chat-template", "--chat-template-content-format"))
    string_content_action = Action({"--chat-template-content-format": "string"})
    context_note = "If the model or the memory does not allow that much, --max-model-len auto takes the most that fits."
    package = Package(
        "vllm", ("vllm", "serve"), "vllm_runner", {"VLLM_TARGET_DEVICE": "cpu", "VLLM_NO_USAGE_STATS": "1"}
    )
    has_named_parsers = True
    parsers = _PARSERS
    family_parsers = _FAMILY_PARSERS
    parser_tokens = _PARSER_TOKENS
    no_parser_fix = (
        "If the model's repository has a parser for vLLM, load that with --tool-parser-plugin. Otherwise use another "
        "model, or have the client read the calls with iqprobe's library."
    )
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

    async def version(self, routes: Routes) -> str | None:
        return as_text(dig(await routes.fetch("/version"), "version")) or None

    async def model_details(self, routes: Routes) -> ModelDetails:
        return ModelDetails((as_text((await listed_model(routes)).get("root")),))

    async def unknown_tokens(self, routes: Routes, markers: list[str]) -> list[str]:
        body = {"model": routes.model, "prompt": "\n".join(markers), "return_token_strs": True}
        pieces = as_list(dig(await routes.fetch("/tokenize", body), "token_strs"))
        return [marker for marker in markers if marker not in pieces] if pieces else []

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        if prompt := await detokenized_prompt(routes, request):
            return prompt
        # This way also works through a gateway that passes on only the chat route.
        reply = await routes.fetch("/v1/chat/completions", request | {"max_tokens": 1, "return_prompt_text": True})
        return as_text(dig(reply, "prompt_text")) or None
