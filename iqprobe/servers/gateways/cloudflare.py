"""Cloudflare AI Gateway."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class Cloudflare(Gateway):
    name = "cloudflare"
    title = "Cloudflare AI Gateway"
    signs = Signs(host="gateway.ai.cloudflare.com")
    header_prefixes = ("cf-aig-",)
