"""New API, and One API, from which it was forked. They send the same request id header."""

from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs


class NewApi(Gateway):
    name = "new-api"
    title = "New API or One API"
    signs = Signs(error=r"\(request id: \d{14}\w+\)")
    header_prefixes = ("x-oneapi-", "x-new-api-")
