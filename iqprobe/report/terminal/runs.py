"""Stored runs on the terminal: the list of them, and what one of them said."""

from typing import TYPE_CHECKING

from iqprobe.core.result import Result
from iqprobe.probes.readback.show import ListedRun
from iqprobe.report.terminal.results import BADGES, show_findings, show_named_result
from iqprobe.report.terminal.screen import Screen, count, visible
from iqprobe.store.stored_run import Conclusion

if TYPE_CHECKING:
    from iqprobe.probes.doctor.diagnosis import Diagnosis

_WIDEST_NAME = 40


def show_listed_run(screen: Screen, run: ListedRun) -> None:
    from rich.cells import cell_len

    name, outcome = run.summary["name"], str(run.summary["outcome"] or "")
    padding = " " * (min(run.longest_name, _WIDEST_NAME) - cell_len(visible(name)))
    style = "green" if outcome in ("ok", "fixed", "ready") else "red"
    screen.line((name, "bold"), f"{padding}  {run.summary['command'] or '':<11} ", (outcome, style))
    if name == run.listed[-1] and run.total > len(run.listed):
        screen.line((f"The newest {len(run.listed)} of {count(run.total, 'run')}; --limit 0 lists all.", "dim"))


def show_part_of_run(screen: Screen, outcome: "Result | Conclusion | Diagnosis") -> None:
    """For a run that came to a conclusion."""
    if isinstance(outcome, Result):
        show_named_result(screen, outcome)
        screen.line()
    elif isinstance(outcome, Conclusion):
        _show_conclusion(screen, outcome)
    elif outcome.agent:
        from iqprobe.report.terminal.agents import show_agent

        show_agent(screen, outcome)
    else:
        from iqprobe.report.terminal.doctor import show_stored_diagnosis

        show_stored_diagnosis(screen, outcome)


def _show_conclusion(screen: Screen, conclusion: Conclusion) -> None:
    screen.line((conclusion.verdict.upper(), BADGES[conclusion.exit_status][1]), "  ", conclusion.summary)
    show_findings(screen, conclusion.findings, spaced=False)
    for label, value in conclusion.facts.items():
        screen.field(label, value)
