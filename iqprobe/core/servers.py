"""The servers that iqprobe has advice for, and the signs that each leaves in a reply."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from iqprobe.core.paths import FieldPath, as_dict, as_text, dig


class Server(NamedTuple):
    name: str
    title: str
    fingerprint: str = ""  # a pattern for `system_fingerprint`
    keys: tuple[FieldPath, ...] = ()  # fields that only this server sends
    owner: str = ""  # `owned_by` in its model list
    header: str = ""  # its `Server` header
    error: str = ""  # a pattern for errors that only this server gives
    host: str = ""  # the domain of a hosted API


# Hosted APIs come first, since they pass on the signs of the engines behind them.
SERVERS = {
    server.name: server
    for server in (
        Server("openrouter", "OpenRouter", host="openrouter.ai", error=r"No endpoints found",
            keys=(("choices", 0, "native_finish_reason"), ("error", "metadata", "provider_name"))),
        Server("gemini", "Gemini", host="generativelanguage.googleapis.com",
            error=r"GenerateContentRequest|function_declarations\[|thought_signature"),
        Server("deepseek", "DeepSeek", host="deepseek.com"),
        Server("vllm", "vLLM", r"vllm-", (("choices", 0, "stop_reason"),), "vllm", error=r"--enable-auto-tool-choice"),
        Server("sglang", "SGLang", keys=(("choices", 0, "matched_stop"),), owner="sglang"),
        Server("llama.cpp", "llama.cpp", r"b\d+-[0-9a-f]+$", (("timings", "predicted_n"), ("error", "n_ctx")),
            "llamacpp", "llama.cpp", r"--jinja|JSON schema conversion failed|generate parser for this template"),
        Server("ollama", "Ollama", r"fp_ollama", (("done_reason",),), "library",
            error=r"registry\.ollama\.ai|try pulling it"),
        Server("mlx-lm", "mlx-lm", r"\d+\.\d+\.\d+-.*macOS"),
        Server("lm-studio", "LM Studio", keys=(("stats", "tokens_per_second"),), owner="organization_owner"),
    )
}  # fmt: skip
# Providers that may show an engine's signs, though their users can't restart it.
_HOSTED = (
    "aliyuncs.com", "baseten.co", "cerebras.ai", "chutes.ai", "cloudflare.com", "crusoe.ai", "crusoecloud.com",
    "deepinfra.com", "doubleword.ai", "fireworks.ai", "groq.com", "huggingface.co", "hyperbolic.xyz", "nebius.ai",
    "nebius.com", "novita.ai", "nvidia.com", "ollama.com", "parasail.io", "sambanova.ai", "scaleway.ai",
    "services.ai.azure.com", "siliconflow.cn", "siliconflow.com", "together.ai", "together.xyz", "venice.ai",
    "vercel.sh", "xiaomimimo.com",
)  # fmt: skip
_HOST = re.compile(r"\w+://(?:[^/?#]*@)?([^/:?#]+)")
_OWN_HOST = re.compile(r"(?:127|10|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]+|[^.]+|.*\.(?:local|internal|lan)")


def _host(url: str | None) -> str:
    return match[1].lower() if (match := _HOST.match(url or "")) else ""


def allow_for_hosting(fix: str, server: str | None, url: str | None) -> str:
    """Many providers run these two engines, and their replies look like those of the user's own."""
    if server in ("vllm", "sglang") and "restart" in fix.lower() and not _OWN_HOST.fullmatch(_host(url)):
        return f"{fix} If a provider hosts it, pass this on to them."
    return fix


def recognise_server(document: Any, headers: Mapping[str, str], url: str | None = None) -> str | None:
    """The server behind a reply or a model list, if it shows and the user could act on it."""
    host = "." + _host(url)
    if named := next((s.name for s in SERVERS.values() if s.host and host.endswith("." + s.host)), None):
        return named
    if any(host.endswith("." + domain) for domain in _HOSTED):
        return None
    fingerprint, owner = as_text(dig(document, "system_fingerprint")), dig(document, "data", 0, "owned_by")
    error = as_text(dig(document, "error", "message") or dig(document, "error") or dig(document, "message"))
    for server in SERVERS.values():
        if (
            (server.fingerprint and fingerprint and re.match(server.fingerprint, fingerprint))
            or any(key[-1] in as_dict(dig(document, *key[:-1])) for key in server.keys)
            or (server.owner and owner == server.owner)
            or (server.header and headers.get("server") == server.header)
            or (server.error and error and re.search(server.error, error))
        ):
            return server.name
    return None
