"""Vercel AI Gateway."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class Vercel(Gateway):
    name = "vercel"
    title = "Vercel AI Gateway"
    signs = Signs(host="ai-gateway.vercel.sh")
    picks_providers = True
