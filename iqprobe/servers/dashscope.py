"""DashScope."""

from iqprobe.servers.server import Request, Server, Signs

_FIXES = {
    "CONTEXT_TOO_SMALL": "The range in the message is the model's limit in tokens, so shorten the history to fit it.",
}


class DashScope(Server):
    name = "dashscope"
    title = "DashScope"
    signs = Signs(host="dashscope.aliyuncs.com", error=r"InternalError\.Algo\.")
    fixes = _FIXES

    def thinking_switch(self, on: bool) -> Request:
        return {"enable_thinking": on}
