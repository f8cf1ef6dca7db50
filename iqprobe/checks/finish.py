"""The one place where findings get the user's levels, their advice and their order."""

from collections import Counter
from collections.abc import Iterable

from iqprobe.checks.advice import NO_CONTEXT, FixContext, advise
from iqprobe.checks.case import Rules
from iqprobe.checks.gateway import allow_for_gateway
from iqprobe.core import limits
from iqprobe.core.finding import Finding, problems
from iqprobe.core.result import SeenGateway


def finish(
    findings: Iterable[Finding], rules: Rules, context: FixContext = NO_CONTEXT, gateway: SeenGateway | None = None
) -> list[Finding]:
    """Findings as they are reported. Finishing one again changes nothing, so finished and new ones may be mixed."""
    kept = _capped(findings)
    if not kept:
        return kept
    if rules.levels:
        _apply_levels(kept, rules)
    for finding in kept:
        if gateway:
            allow_for_gateway(finding, gateway)
        advise(finding, context)
    return [finding for problem in problems(kept) for finding in problem]


def _capped(findings: Iterable[Finding]) -> list[Finding]:
    counts: Counter[str] = Counter()
    kept, last = [], {}
    for finding in findings:
        counts[finding.code] += 1
        if counts[finding.code] <= limits.FINDINGS_PER_CODE:
            kept.append(finding)
            last[finding.code] = finding
    for code, finding in last.items():
        if counts[code] > limits.FINDINGS_PER_CODE:
            finding.message += f" (and {counts[code] - limits.FINDINGS_PER_CODE} more like it)"
    return kept


def _apply_levels(findings: list[Finding], rules: Rules) -> None:
    """A broad code only restates its cause, so it takes the level that the user gave to the cause."""
    for cause, *symptoms in problems(findings):
        for finding in (cause, *symptoms):
            inherited = rules.levels.get(cause.code) if finding.has_tag("broad") else None
            finding.level = rules.levels.get(finding.code) or inherited or finding.level
