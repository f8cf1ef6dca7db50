"""Findings in a line or two each, for commands that may have many."""

from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding, exit_status
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen, count


def show_verdict(screen: Screen, source: str, findings: list[Finding], about: str = "") -> None:
    status, errors = exit_status(findings), sum(finding.is_error for finding in findings)
    counts = [
        count(number, noun) for number, noun in ((errors, "error"), (len(findings) - errors, "warning")) if number
    ]
    tally = "could not test" if status == 2 else ", ".join(counts) or "no faults"
    screen.line(BADGES[status], "  ", (f"{source}: ", "bold"), about, tally)
    show_briefly(screen, findings)


def show_briefly(screen: Screen, findings: list[Finding]) -> None:
    """In the order given. A fix is shown once, and only for an error or for the user's own input."""
    fixes = {CATALOG["BAD_INPUT"].fix}  # this one is too general to be worth a line
    for finding in findings:
        screen.line((f"{finding.code}:", "bold red" if finding.is_error else "bold yellow"), f" {finding.message}")
        if (finding.is_error or finding.request_at) and finding.fix not in fixes:
            screen.line(("Fix: ", "bold"), finding.fix, indent=2, hang=5)
            fixes.add(finding.fix)
