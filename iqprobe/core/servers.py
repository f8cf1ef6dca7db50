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


SERVERS = {
    server.name: server
    for server in (
        Server("vllm", "vLLM", r"vllm-", (("choices", 0, "stop_reason"),), owner="vllm"),
        Server("sglang", "SGLang", keys=(("choices", 0, "matched_stop"),), owner="sglang"),
        Server("llama.cpp", "llama.cpp", r"b\d+-[0-9a-f]+$", (("timings", "predicted_n"),), "llamacpp", "llama.cpp"),
        Server("ollama", "Ollama", r"fp_ollama", (("done_reason",),), owner="library"),
        Server("mlx-lm", "mlx-lm", r"\d+\.\d+\.\d+-.*macOS"),
        Server("lm-studio", "LM Studio", keys=(("stats",),), owner="organization_owner"),
    )
}


def recognise_server(document: Any, headers: Mapping[str, str]) -> str | None:
    """The server behind a reply or a model list, if it shows."""
    fingerprint, owner = as_text(dig(document, "system_fingerprint")), dig(document, "data", 0, "owned_by")
    for server in SERVERS.values():
        if (
            (server.fingerprint and fingerprint and re.match(server.fingerprint, fingerprint))
            or any(key[-1] in as_dict(dig(document, *key[:-1])) for key in server.keys)
            or (server.owner and owner == server.owner)
            or (server.header and headers.get("server") == server.header)
        ):
            return server.name
    return None
