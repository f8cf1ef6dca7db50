"""The request fields that turn thinking on or off, where they are not those of a server that runs a template."""

from iqprobe.servers.server import Request, Server

_SMALLEST_BUDGET = 1024  # tokens


def by_effort(on: bool) -> Request:
    return {"reasoning_effort": "low" if on else "none"}


def by_type(on: bool) -> Request:
    return {"thinking": {"type": "enabled" if on else "disabled"}}


def _gemini(**config: object) -> Request:
    return {"generationConfig": {"thinkingConfig": config}}


# By protocol and wanted state. Models of one API take different forms, so there may be several.
_OF_PROTOCOLS: dict[tuple[str, bool], list[Request]] = {
    ("anthropic", True): [
        {"thinking": {"type": "enabled", "budget_tokens": _SMALLEST_BUDGET}, "max_tokens": 2 * _SMALLEST_BUDGET},
        {"thinking": {"type": "adaptive"}},
    ],
    ("anthropic", False): [by_type(False)],
    ("gemini", True): [_gemini(includeThoughts=True, thinkingBudget=_SMALLEST_BUDGET)],
    ("gemini", False): [_gemini(thinkingBudget=0)],
}


def thinking_switches(server: Server, protocol: str, on: bool) -> list[Request]:
    """The switches to try in turn. A server that the user runs may take only its own, whatever the protocol."""
    of_protocol = _OF_PROTOCOLS.get((protocol, on), [])
    if of_protocol and (server.signs.host or not server.name):
        return of_protocol
    return [*of_protocol, server.thinking_switch(on)]
