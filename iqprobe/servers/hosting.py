"""Tell a server that the user runs from one that a provider runs for them."""

import re

# Providers that may show an engine's signs, though their users can't restart it.
_PROVIDERS = (
    "aliyuncs.com", "baseten.co", "cerebras.ai", "chutes.ai", "cloudflare.com", "crusoe.ai", "crusoecloud.com",
    "deepinfra.com", "doubleword.ai", "fireworks.ai", "groq.com", "huggingface.co", "hyperbolic.xyz", "nebius.ai",
    "nebius.com", "novita.ai", "nvidia.com", "ollama.com", "parasail.io", "sambanova.ai", "scaleway.ai",
    "services.ai.azure.com", "siliconflow.cn", "siliconflow.com", "together.ai", "together.xyz", "venice.ai",
    "vercel.sh", "xiaomimimo.com",
)  # fmt: skip
_HOST = re.compile(r"\w+://(?:[^/?#]*@)?([^/:?#]+)")
_OWN_HOST = re.compile(r"(?:127|10|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]+|[^.]+|.*\.(?:local|internal|lan)")


def host_of(url: str | None) -> str:
    return match[1].lower() if (match := _HOST.match(url or "")) else ""


def is_provider(url: str | None) -> bool:
    return ("." + host_of(url)).endswith(tuple("." + domain for domain in _PROVIDERS))


def is_private(url: str | None) -> bool:
    """Whether the host is this machine, or on the user's own network."""
    return bool(_OWN_HOST.fullmatch(host_of(url)))
