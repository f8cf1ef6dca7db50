"""Portkey."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class Portkey(Gateway):
    name = "portkey"
    title = "Portkey"
    signs = Signs(host="api.portkey.ai")
    header_prefixes = ("x-portkey-",)
