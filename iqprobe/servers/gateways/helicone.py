"""Helicone."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class Helicone(Gateway):
    name = "helicone"
    title = "Helicone"
    signs = Signs(host="helicone.ai")
    header_prefixes = ("helicone-",)
