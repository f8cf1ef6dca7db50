"""DeepSeek."""

from iqprobe.servers.server import Server, Signs

_FIXES = {
    "REASONING_NOT_ECHOED": "Send reasoning_content back on each assistant turn, or turn thinking off.",
}


class DeepSeek(Server):
    name = "deepseek"
    title = "DeepSeek"
    signs = Signs(host="deepseek.com")
    fixes = _FIXES
