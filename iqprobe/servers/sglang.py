"""SGLang. Its /server_info route is never requested: that can return the API keys, and iqprobe records replies."""

from iqprobe.core.action import Action
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.servers.openai_routes import detokenized_prompt, listed_context_length
from iqprobe.servers.package import Package
from iqprobe.servers.server import ModelDetails, Parsers, Request, RoleChanges, Routes, Server, Signs

# By dialect, from SGLang's registries. A dialect is left out where SGLang has no parser for it.
_PARSERS = {
    "hermes": Parsers("qwen", "qwen3"),
    "mistral-array": Parsers("mistral"),
    "llama-3": Parsers("llama3"),
    "gigachat-3": Parsers("gigachat3"),
    "internlm": Parsers("interns1", "interns1"),
    "cohere": Parsers("cohere_command4", "cohere_command4"),
    "inkling": Parsers("inkling", "inkling"),
    "apertus": Parsers("apertus2509", "apertus2509"),
    "dots-json": Parsers("dots", "dots"),
    "k2-horizon-json": Parsers("k2_horizon", "k2_horizon"),
    "lfm2-json": Parsers("lfm2"),
    "deepseek-v3": Parsers("deepseekv3", "deepseek-r1"),
    "deepseek-v3.1": Parsers("deepseekv31", "deepseek-v3"),
    "kimi-k2": Parsers("kimi_k2", "kimi_k2"),
    "mistral": Parsers("mistral", "mistral"),
    "gpt-oss": Parsers("gpt-oss", "gpt-oss"),
    "gemma-4": Parsers("gemma4", "gemma4"),
    "iquest-q1": Parsers("iquest_q1", "iquest_q1"),
    "qwen3-coder": Parsers("qwen3_coder", "qwen3"),
    "hunyuan-v3": Parsers("hunyuan", "hunyuan"),
    "hunyuan-v4": Parsers("hunyuan", "hunyuan"),
    "beam": Parsers("beam", "beam"),
    "glm-4.5": Parsers("glm", "glm45"),
    "glm-4.7": Parsers("glm47", "glm45"),
    "k2-horizon": Parsers("k2_horizon", "k2_horizon"),
    "minimax-m2": Parsers("minimax-m2", "minimax"),
    "dots": Parsers("dots", "dots"),
    "deepseek-v3.2": Parsers("deepseekv32", "deepseek-v3"),
    "deepseek-v4": Parsers("deepseekv4", "deepseek-v4"),
    "deepseek-v4.1": Parsers("deepseekv41", "deepseek-v41"),
    "gigachat-3.5": Parsers("gigachat35", "gigachat35"),
    "step-3": Parsers("step3", "step3"),
    "muse-glimmer": Parsers("muse", "muse"),
    "minicpm-5": Parsers("minicpm5"),
    "kimi-k3": Parsers("kimi_k3", "kimi_k3"),
    "minimax-m3": Parsers("minimax-m3", "minimax-m3"),
    "pythonic": Parsers("pythonic"),
    "llama-4": Parsers("pythonic"),
    "lfm2": Parsers("lfm2"),
}
_FAMILY_PARSERS = {
    "hermes": Parsers("hermes", "qwen3"),  # `qwen` needs a newline after <tool_call>, which this family leaves out
    "nemotron-3": Parsers("qwen3_coder", "nemotron_3"),
    "step-3.5": Parsers("step3p5", "step3p5"),
    "nanbeige": Parsers("nanbeige", "nanbeige"),
    "spark": Parsers("spark25"),
    "trinity": Parsers("trinity", "qwen3"),
    "mimo": Parsers("mimo", "mimo"),
    "poolside": Parsers("poolside_v1", "poolside_v1"),
    "ling3": Parsers("ling3", "ling3"),
}
_SCHEMA_CODES = ("BAD_ARGUMENTS", "ARGS_NOT_OBJECT", "ARG_MISSING_REQUIRED", "ARG_WRONG_TYPE", "ARG_INVALID")
_ACTIONS = {
    **dict.fromkeys(_SCHEMA_CODES, Action(env={"SGLANG_TOOL_STRICT_LEVEL": "2"})),
    "UNKNOWN_TOOL": Action(env={"SGLANG_TOOL_STRICT_LEVEL": "1"}),
}
_FIXES = {
    **dict.fromkeys(_SCHEMA_CODES, 'Or set "strict": true on the tool.'),
    "UNKNOWN_TOOL": "Or send the model the valid names.",
}


class Sglang(Server):
    name = "sglang"
    title = "SGLang"
    signs = Signs(keys=(("choices", 0, "matched_stop"),), owner="sglang")
    actions = _ACTIONS
    fixes = _FIXES
    template_fix = "Restart SGLang with a template that {need}, and give its path with --chat-template."
    role_changes = RoleChanges(
        renames_developer=("openai-responses",), gathers_system=("anthropic", "openai-responses")
    )
    own_template_action = Action(remove=("--chat-template",))
    context_note = "If the model does not allow that much, leave the flag out: SGLang then uses the model's own limit."
    package = Package("sglang", ("python", "-m", "sglang.launch_server", "--model-path"), "sglang_runner")
    has_named_parsers = True
    parsers = _PARSERS
    family_parsers = _FAMILY_PARSERS
    automatic_parsers = Parsers("auto", "auto")
    no_parser_fix = "Use another model or another server, or have the client read the calls with iqprobe's library."
    is_often_hosted = True

    def context_action(self, tokens: int) -> Action:
        return Action({"--context-length": str(tokens)})

    def template_action(self, path: str) -> Action:
        return Action({"--chat-template": path})

    async def context_length(self, routes: Routes) -> int | None:
        return await listed_context_length(routes)

    async def version(self, routes: Routes) -> str | None:
        return as_text(dig(await routes.fetch("/v1/loads?include=core"), "version")) or None

    async def model_details(self, routes: Routes) -> ModelDetails:
        info = as_dict(await routes.fetch("/model_info"))
        names = (as_text(info.get("model_path")),)
        if "tool_call_parser" not in info:
            return ModelDetails(names)
        return ModelDetails(names, Parsers(as_text(info["tool_call_parser"]), as_text(info.get("reasoning_parser"))))

    async def unknown_tokens(self, routes: Routes, markers: list[str]) -> list[str]:
        body = {"model": routes.model, "prompt": markers, "add_special_tokens": False}
        token_lists = as_list(dig(await routes.fetch("/tokenize", body), "tokens"))
        return [marker for marker, tokens in zip(markers, token_lists, strict=False) if len(as_list(tokens)) > 1]

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        return await detokenized_prompt(routes, request)
