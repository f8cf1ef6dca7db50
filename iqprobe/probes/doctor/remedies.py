"""Move a finding to the layer that the evidence points at, with that layer's fix."""

from iqprobe.core.finding import Finding


def template_fault(finding: Finding, server: str | None, need: str = "") -> Finding:
    """`need` says what the right template does, in place of the code's own advice."""
    finding.layer = "template"
    finding.template_need = need or finding.template_need
    return finding


def gateway_fault(finding: Finding, what: str) -> Finding:
    finding.layer = "transport"
    finding.fix = (
        f"The template renders {what}, so the chat route loses it on the way there. "
        "Bypass any gateway, or make it forward the request whole."
    )
    return finding
