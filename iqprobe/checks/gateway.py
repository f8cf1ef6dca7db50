"""Behind a gateway, one reply can't show whether the gateway or what is behind it is at fault."""

from iqprobe.core.finding import Finding
from iqprobe.core.result import SeenGateway
from iqprobe.servers.gateways.known import gateway_named


def allow_for_gateway(finding: Finding, seen: SeenGateway) -> None:
    """Blame the gateway for an error that it is known to cause, and note the doubt on any other that it could."""
    gateway = gateway_named(seen.name)
    if not finding.is_error or finding.untested or finding.layer == "client":
        return
    if fix := gateway.known_fault(finding, seen.model):
        finding.blame("transport", fix)
    # To the user of a gateway that picks providers, it is part of the server layer.
    elif not (finding.layer == "server" and gateway.picks_providers):
        finding.doubt = gateway.doubt(finding)
