"""vLLM."""

from iqprobe.core.paths import as_text, dig
from iqprobe.servers.openai_routes import detokenized_prompt, listed_context_length
from iqprobe.servers.server import Request, Routes, Server, Signs

_FIXES = {
    "TOOLS_NOT_ENABLED": "Restart vLLM with --enable-auto-tool-choice --tool-call-parser {tool_parser}.",
    "CONTEXT_TOO_SMALL": "Restart vLLM with a larger --max-model-len.",
    "CALL_ID_REJECTED": "Map each id to nine letters and digits, or restart vLLM with --tokenizer-mode mistral.",
    "TEMPLATE_ERROR": "If the request is sound, restart vLLM with --chat-template FILE and a corrected template.",
    "CALL_IN_CONTENT": "Restart vLLM with --enable-auto-tool-choice --tool-call-parser {tool_parser}.",
    "CALL_IN_REASONING": "Restart vLLM with --tool-call-parser {tool_parser} --reasoning-parser {reasoning_parser}.",
    "THINK_IN_CONTENT": "Restart vLLM with --reasoning-parser {reasoning_parser}.",
    "BAD_ARGUMENTS": 'Set "strict": true on the tool, or restart vLLM with --tool-strict-level parameter.',
    "ARGS_DOUBLE_ENCODED": "Decode them once more, and check --tool-call-parser: Granite 4 needs granite4, not hermes.",
    "ARGS_NOT_OBJECT": 'Set "strict": true on the tool, or restart vLLM with --tool-strict-level parameter.',
    "UNKNOWN_TOOL": "Send the model the valid names, or restart vLLM with --tool-strict-level function.",
    "ARG_MISSING_REQUIRED": 'Set "strict": true on the tool, or restart vLLM with --tool-strict-level parameter. If it '
    "runs with --speculative-config, test without that.",
    "ARG_WRONG_TYPE": 'Set "strict": true on the tool, or restart vLLM with --tool-strict-level parameter.',
    "ARG_INVALID": 'Set "strict": true on the tool, or restart vLLM with --tool-strict-level parameter.',
    "TOOL_CHOICE_IGNORED": 'For "none", restart vLLM with --exclude-tools-when-tool-choice-none. Otherwise upgrade it.',
}


class Vllm(Server):
    name = "vllm"
    title = "vLLM"
    signs = Signs(
        fingerprint=r"vllm-", keys=(("choices", 0, "stop_reason"),), owner="vllm", error=r"--enable-auto-tool-choice"
    )
    fixes = _FIXES
    template_fix = "Restart vLLM with --chat-template FILE, using a template that {need}."
    has_named_parsers = True
    is_often_hosted = True

    async def context_length(self, routes: Routes) -> int | None:
        return await listed_context_length(routes)

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        if prompt := await detokenized_prompt(routes, request):
            return prompt
        # This way also works through a gateway that passes on only the chat route.
        reply = await routes.fetch("/v1/chat/completions", request | {"max_tokens": 1, "return_prompt_text": True})
        return as_text(dig(reply, "prompt_text")) or None
