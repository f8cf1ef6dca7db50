"""Groq."""

from iqprobe.servers.server import Request, Server, Signs
from iqprobe.servers.thinking import by_effort

_FIXES = {
    "CALL_REFUSED": "The call is sound, and Groq's parser refused it. Send the request again, or read the call from "
    "failed_generation. If it happens often, choose another model.",
}


class Groq(Server):
    name = "groq"
    title = "Groq"
    signs = Signs(host="groq.com", keys=(("x_groq",),))
    fixes = _FIXES

    def thinking_switch(self, on: bool) -> Request:
        return by_effort(on)
