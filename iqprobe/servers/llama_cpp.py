"""llama.cpp's llama-server."""

from types import MappingProxyType
from typing import Any
from urllib.parse import quote

from iqprobe.core.action import Action
from iqprobe.core.paths import as_count, as_dict, as_list, as_text, dig
from iqprobe.schemas.restrictions import Restriction
from iqprobe.schemas.tools import Tool
from iqprobe.servers.server import Request, RoleChanges, Routes, Server, Signs

_JINJA = Action({"--jinja": None}, remove=("--no-jinja",))
_ACTIONS = {
    "TOOLS_NOT_ENABLED": _JINJA,
    "CALL_IN_CONTENT": _JINJA | Action(remove=("--skip-chat-parsing",)),
    "CALL_IN_REASONING": Action({"--reasoning": "off"}),
    "THINK_IN_CONTENT": Action({"--reasoning-format": "deepseek"}),
    "SPECIAL_TOKEN_LEAK": Action(remove=("--special", "-sp")),
    "OUTPUT_CAPPED": Action(remove=("--n-predict", "--predict", "-n")),
    "OUTPUT_NEVER_ENDS": Action(remove=("--ignore-eos",)),
}
_FIXES = {
    "WRONG_PATH": "If the server was started with --api-prefix, put that prefix before /v1.",
    "SCHEMA_REJECTED": "Rewrite what the message names. Anchor each pattern with ^ and $, and write [0-9] for \\d.",
    "NULL_CONTENT_REJECTED": 'Send "content": "" beside tool calls, or upgrade llama.cpp.',
    "PROMPT_IGNORED": "It then uses the model's own template. --chat-template takes a name or a path that it does not "
    "know as the template's own text, so give a file's path with --chat-template-file.",
    "CALL_IN_CONTENT": "If it already runs so, its parser does not know this syntax: upgrade llama.cpp, or serve the "
    "model's own template.",
    "CALL_IN_REASONING": "To keep thinking on, upgrade llama.cpp instead.",
    "SPECIAL_TOKEN_LEAK": "If it already runs so, check that the template is the model's own.",
    "ARGS_NOT_STRING": "Upgrade llama.cpp, or accept both forms in the client.",
    "TOOL_CHOICE_IGNORED": 'llama.cpp ignores a named tool_choice: offer only that tool, with "required". To forbid '
    "calls, leave tools out.",
    "OUTPUT_CAPPED": "If it already runs so, the context is full: raise --ctx-size.",
    "OUTPUT_NEVER_ENDS": "If it already runs so, check the GGUF's end token.",
}


def _unsupported_pattern(tool: Tool, schema: dict[str, Any]) -> str:
    pattern = as_text(schema.get("pattern"))
    if pattern and not (pattern.startswith("^") and pattern.endswith("$")):
        return "a pattern that is not anchored"
    return "\\d in a pattern" if "\\d" in pattern else ""


class LlamaCpp(Server):
    name = "llama.cpp"
    title = "llama.cpp"
    signs = Signs(
        fingerprint=r"b\d+-[0-9a-f]+$",
        keys=(("timings", "predicted_n"), ("error", "n_ctx")),
        owner="llamacpp",
        header="llama.cpp",
        error=r"--jinja|JSON schema conversion failed|generate parser for this template",
    )
    command = "llama-server"
    actions = _ACTIONS
    fixes = _FIXES
    schema_restrictions = (
        Restriction(
            _unsupported_pattern, "Anchor the pattern with ^ and $, and write [0-9] for \\d.", is_certain=False
        ),
    )
    template_fix = "Restart llama-server with a template that {need}, and give its path with --chat-template-file."
    role_changes = RoleChanges(renames_developer=("openai-chat", "openai-responses"), keeps_developer=("<|channel|>",))
    own_template_action = Action(remove=("--chat-template", "--chat-template-file"))
    template_publishing = "llama.cpp always publishes it."
    has_own_jinja = True
    is_found_by_route = True
    default_limit_fields = MappingProxyType({"n_predict": -1})

    def context_action(self, tokens: int) -> Action:
        """Without --kv-unified, the slots divide the context among them."""
        return Action({"--ctx-size": str(tokens), "--kv-unified": None}, remove=("-c", "--no-kv-unified"))

    def template_action(self, path: str) -> Action:
        return Action({"--chat-template-file": path}, remove=("--chat-template",))

    async def chat_template(self, routes: Routes) -> dict[str, Any] | None:
        query = f"?model={quote(routes.model, safe='')}" if routes.model else ""
        props = as_dict(await routes.fetch("/props" + query))
        if not as_text(props.get("chat_template")):
            return None
        texts = {"default": props["chat_template"], "tool_use": props.get("chat_template_tool_use") or None}
        return props | {"chat_template": texts}

    async def context_length(self, routes: Routes) -> int | None:
        return as_count(dig(await routes.fetch("/props"), "default_generation_settings", "n_ctx"))

    async def version(self, routes: Routes) -> str | None:
        return as_text(dig(await routes.fetch("/props"), "build_info")) or None

    async def slots(self, routes: Routes) -> int | None:
        return as_count(dig(await routes.fetch("/props"), "total_slots"))

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        return as_text(dig(await routes.fetch("/apply-template", request), "prompt")) or None

    async def unknown_tokens(self, routes: Routes, markers: list[str]) -> list[str]:
        body = {"model": routes.model, "content": "\n".join(markers), "with_pieces": True}
        pieces = [dig(token, "piece") for token in as_list(dig(await routes.fetch("/tokenize", body), "tokens"))]
        return [marker for marker in markers if marker not in pieces] if any(pieces) else []

    def exact_prompt_tokens(self, document: Any) -> int | None:
        """The timings survive many gateways that rewrite the usage."""
        fresh, cached = (as_count(dig(document, "timings", key)) for key in ("prompt_n", "cache_n"))
        return None if fresh is None or cached is None else fresh + cached
