"""The list of servers, and how to tell which of them answered."""

from collections.abc import Mapping
from typing import Any

from iqprobe.dialects.rows import Dialect, dialect_from_table
from iqprobe.servers import (
    azure,
    dashscope,
    deepseek,
    gemini,
    groq,
    llama_cpp,
    lm_studio,
    mlx_lm,
    moonshot,
    ollama,
    openrouter,
    sglang,
    vllm,
)
from iqprobe.servers.hosting import is_provider
from iqprobe.servers.recognition import at_host, showing_in
from iqprobe.servers.server import Server
from iqprobe.servers.thinking import by_effort

# Hosted APIs come first, since they pass on the signs of the engines behind them.
SERVERS: dict[str, Server] = {
    server.name: server
    for server in (
        openrouter.OpenRouter(),
        gemini.Gemini(),
        deepseek.DeepSeek(),
        azure.Azure(),
        groq.Groq(),
        moonshot.Moonshot(),
        dashscope.DashScope(),
        vllm.Vllm(),
        sglang.Sglang(),
        llama_cpp.LlamaCpp(),
        ollama.Ollama(),
        mlx_lm.MlxLm(),
        lm_studio.LmStudio(),
    )
}


class _Unrecognised(Server):
    def thinking_switch(self, on: bool) -> dict[str, Any]:
        return by_effort(on)


UNRECOGNISED = _Unrecognised()


def server_named(name: str | None) -> Server:
    return SERVERS.get(name or "", UNRECOGNISED)


def configured_dialect(name: str, table: Any) -> Dialect:
    """A user's `[dialects.NAME]` table, which may name each server's parsers too. Raises BadInput."""
    return dialect_from_table(name, table, [key for server in SERVERS.values() for key in server.dialect_keys])


def recognise_server(document: Any, headers: Mapping[str, str], url: str | None = None) -> str | None:
    """The server behind a reply or a model list, if it shows and the user could act on it."""
    server = at_host(SERVERS.values(), url)
    if server is None and not is_provider(url):
        server = showing_in(SERVERS.values(), document, headers)
    return server.name if server else None


def exact_prompt_tokens(document: Any) -> int | None:
    """The prompt's length, if the reply has a server's own field for it, which no gateway would make up."""
    return next(filter(None, (server.exact_prompt_tokens(document) for server in SERVERS.values())), None)
