"""Stored runs on the terminal: the list of them, and what one of them said."""

from iqprobe.core.result import Result
from iqprobe.probes.readback.show import ListedRun
from iqprobe.report.terminal.results import BADGES, show_findings, show_named_result
from iqprobe.report.terminal.screen import Screen, count, visible
from iqprobe.store.stored_run import Conclusion

_WIDEST_NAME = 40


def show_listed_run(screen: Screen, run: ListedRun) -> None:
    from rich.cells import cell_len

    name, outcome = run.summary["name"], str(run.summary["outcome"] or "")
    padding = " " * (min(run.longest_name, _WIDEST_NAME) - cell_len(visible(name)))
    style = "green" if outcome in ("ok", "fixed", "ready") else "red"
    screen.line((name, "bold"), f"{padding}  {run.summary['command'] or '':<11} ", (outcome, style))
    if name == run.listed[-1] and run.total > len(run.listed):
        screen.line((f"The newest {len(run.listed)} of {count(run.total, 'run')}; --limit 0 lists all.", "dim"))


def show_read_back(screen: Screen, outcome: Result | Conclusion) -> None:
    if isinstance(outcome, Result):
        show_named_result(screen, outcome)
    else:
        _show_conclusion(screen, outcome)


def _show_conclusion(screen: Screen, conclusion: Conclusion) -> None:
    for check in conclusion.checks:
        screen.line(f"{check.status:<13}{check.title:<29}", (check.detail, "dim"), hang=13)
    if conclusion.checks:
        screen.line()
    screen.line((conclusion.verdict.upper(), BADGES[conclusion.exit_status][1]), "  ", conclusion.summary)
    show_findings(screen, conclusion.findings[:1])
    for number, line in enumerate(conclusion.evidence):
        screen.field("" if number else "Evidence", line)
    if conclusion.alternative:
        screen.field("Or else", conclusion.alternative)
    show_findings(screen, conclusion.findings[1:])
    if conclusion.facts:
        screen.line()
    for label, value in conclusion.facts.items():
        screen.field(f"{label} ", value)
