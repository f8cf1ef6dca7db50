"""Bifrost."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class Bifrost(Gateway):
    name = "bifrost"
    title = "Bifrost"
    signs = Signs(keys=(("is_bifrost_error",), ("extra_fields", "provider")))
    header_prefixes = ("x-bifrost-",)
