"""DeepSeek."""

from iqprobe.servers.server import Request, Server, Signs
from iqprobe.servers.thinking import by_type

_FIXES = {
    "REASONING_NOT_ECHOED": "Send reasoning_content back on every assistant turn, even one that had none, or turn "
    'thinking off with "thinking": {"type": "disabled"}.',
}


class DeepSeek(Server):
    name = "deepseek"
    title = "DeepSeek"
    signs = Signs(host="deepseek.com")
    fixes = _FIXES

    def thinking_switch(self, on: bool) -> Request:
        return by_type(on)
