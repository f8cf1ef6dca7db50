"""Tell an endpoint that is busy or out of credit from one that is broken."""

from iqprobe.checks.delivery import BUSY_STATUSES
from iqprobe.core.result import Result


def waiting_can_help(result: Result) -> bool:
    """Whether the endpoint was unavailable for a reason that passes by itself, so that a retry may succeed."""
    unavailable = any(finding.code == "UNAVAILABLE" for finding in result.findings)
    return unavailable and result.exchange is not None and result.exchange.status in BUSY_STATUSES
