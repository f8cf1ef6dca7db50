"""Kong's AI Proxy plugin."""

from iqprobe.servers.gateways.gateway import Gateway


class Kong(Gateway):
    name = "kong"
    title = "Kong AI Gateway"
    # Its other headers are also on providers that use Kong as a plain proxy, which changes no bodies.
    header_prefixes = ("x-kong-llm-",)
