"""SGLang. Its /server_info route is never requested: that can return the API keys, and iqprobe records replies."""

from iqprobe.servers.openai_routes import detokenized_prompt, listed_context_length
from iqprobe.servers.server import Request, Routes, Server, Signs

_FIXES = {
    "TOOLS_NOT_ENABLED": "Restart SGLang with --tool-call-parser {tool_parser}.",
    "CONTEXT_TOO_SMALL": "Restart SGLang with a larger --context-length.",
    "TEMPLATE_ERROR": "If the request is sound, restart SGLang with --chat-template FILE and a corrected template.",
    "CALL_IN_CONTENT": "Restart SGLang with --tool-call-parser {tool_parser}.",
    "CALL_IN_REASONING": "Restart SGLang with --tool-call-parser {tool_parser} --reasoning-parser {reasoning_parser}.",
    "THINK_IN_CONTENT": "Restart SGLang with --reasoning-parser {reasoning_parser}.",
    "BAD_ARGUMENTS": 'Set "strict": true on the tool, or restart SGLang with SGLANG_TOOL_STRICT_LEVEL=2.',
    "ARGS_NOT_OBJECT": 'Set "strict": true on the tool, or restart SGLang with SGLANG_TOOL_STRICT_LEVEL=2.',
    "UNKNOWN_TOOL": "Send the model the valid names, or restart SGLang with SGLANG_TOOL_STRICT_LEVEL=1.",
    "ARG_MISSING_REQUIRED": 'Set "strict": true on the tool, or restart SGLang with SGLANG_TOOL_STRICT_LEVEL=2.',
    "ARG_WRONG_TYPE": 'Set "strict": true on the tool, or restart SGLang with SGLANG_TOOL_STRICT_LEVEL=2.',
    "ARG_INVALID": 'Set "strict": true on the tool, or restart SGLang with SGLANG_TOOL_STRICT_LEVEL=2.',
}


class Sglang(Server):
    name = "sglang"
    title = "SGLang"
    signs = Signs(keys=(("choices", 0, "matched_stop"),), owner="sglang")
    fixes = _FIXES
    template_fix = "Restart SGLang with --chat-template FILE, using a template that {need}."
    has_named_parsers = True
    is_often_hosted = True

    async def context_length(self, routes: Routes) -> int | None:
        return await listed_context_length(routes)

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        return await detokenized_prompt(routes, request)
