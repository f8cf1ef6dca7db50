"""Inspection routes that vLLM and SGLang have in common."""

from typing import Any

from iqprobe.core.paths import as_count, as_dict, as_list, as_text, dig
from iqprobe.servers.server import Request, Routes


async def listed_model(routes: Routes) -> dict[str, Any]:
    models = as_list(dig(await routes.fetch("/v1/models"), "data"))
    return as_dict(next((entry for entry in models if dig(entry, "id") == routes.model), None))


async def listed_context_length(routes: Routes) -> int | None:
    return as_count((await listed_model(routes)).get("max_model_len"))


async def detokenized_prompt(routes: Routes, request: Request) -> str | None:
    tokens = as_list(dig(await routes.fetch("/tokenize", request), "tokens"))
    if not tokens:
        return None
    reply = await routes.fetch("/detokenize", {"model": routes.model, "tokens": tokens, "skip_special_tokens": False})
    return as_text(dig(reply, "prompt") or dig(reply, "text")) or None
