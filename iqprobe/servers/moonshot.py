"""Moonshot."""

from iqprobe.servers.server import Request, Server, Signs
from iqprobe.servers.thinking import by_type

_FIXES = {
    "REASONING_NOT_ECHOED": "Send reasoning_content back on each assistant turn that has calls, or turn thinking off "
    'with "thinking": {"type": "disabled"}.',
    "SCHEMA_REJECTED": "Moonshot takes only a part of JSON Schema. Rewrite the part that the message names.",
}


class Moonshot(Server):
    name = "moonshot"
    title = "Moonshot"
    signs = Signs(host="moonshot.ai", error=r"moonshot flavored json schema")
    fixes = _FIXES

    def thinking_switch(self, on: bool) -> Request:
        return by_type(on)
