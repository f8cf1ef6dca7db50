"""OpenRouter."""

from iqprobe.servers.server import Request, Server, Signs

_FIXES = {
    "ERROR_IN_BODY": "Act on the message. If the provider is at capacity, retry or choose another provider.",
    "TOOLS_NOT_ENABLED": "Choose a model that OpenRouter lists under supported_parameters=tools.",
    "REASONING_NOT_ECHOED": "Send reasoning_details back unchanged on each assistant turn.",
}


class OpenRouter(Server):
    name = "openrouter"
    title = "OpenRouter"
    signs = Signs(
        host="openrouter.ai",
        error=r"No endpoints found",
        keys=(("choices", 0, "native_finish_reason"), ("error", "metadata", "provider_name")),
    )
    fixes = _FIXES

    def thinking_switch(self, on: bool) -> Request:
        return {"reasoning": {"enabled": on}}
