"""Azure OpenAI."""

from iqprobe.servers.server import Request, Server, Signs
from iqprobe.servers.thinking import by_effort

_FIXES = {
    "AUTH_FAILED": 'Azure takes its key in the api-key header: set key_header = "api-key" for this endpoint in '
    "iqprobe.toml. Check that the key belongs to this resource.",
    "UNKNOWN_MODEL": "Ask for the name of your deployment, which may differ from the model's name.",
}


class Azure(Server):
    name = "azure"
    title = "Azure OpenAI"
    signs = Signs(host="openai.azure.com", error=r"invalid subscription key|API deployment for this resource")
    fixes = _FIXES

    def thinking_switch(self, on: bool) -> Request:
        return by_effort(on)
