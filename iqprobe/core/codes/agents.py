"""Findings about one coding agent on one endpoint."""

from iqprobe.core.code import Code

CODES = (
    Code("ROUTE_MISSING", "server", "error",
        "The server answers at this URL, but not in the protocol that the agent speaks.",
        "Upgrade the server, or put a gateway in front of it that translates the agent's protocol."),
    Code("AGENT_REQUEST_REFUSED", "server", "error",
        "The server refuses a field, a role, a tool or an output limit that the agent sends.",
        "Change the agent's settings so that it does not send that, or upgrade the server."),
    Code("AGENT_CANNOT_READ", "server", "error",
        "The reply lacks something that this agent needs, though other clients can do without it.",
        "Upgrade the server, and bypass any gateway."),
    Code("NAMESPACE_DROPPED", "server", "warning",
        "Tools that are declared in a namespace never reach the model, and the server reports no error.",
        "The agent works without those tools. To have them, use a server that supports namespace tools."),
    Code("CONTEXT_NEARLY_FULL", "server", "warning",
        "The agent's first request fits the context, but leaves little room to work in.",
        "Raise the server's context length."),
    Code("AGENT_FALLS_BACK", "server", "warning",
        "The server refuses the agent's request, and the agent recovers by sending it again in a simpler form.",
        "The agent works as it is. A newer server may accept its first request."),
)  # fmt: skip
