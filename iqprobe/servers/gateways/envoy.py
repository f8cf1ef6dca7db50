"""Envoy AI Gateway."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class Envoy(Gateway):
    name = "envoy"
    title = "Envoy AI Gateway"
    # Only its model list shows it: `Server: envoy` is also on any plain Envoy proxy, which changes no bodies.
    signs = Signs(owner="Envoy AI Gateway")
