"""The list of runs."""

from typing import Any

from iqprobe.report.terminal.screen import Screen, count, visible


def show_runs(screen: Screen, summaries: list[dict[str, Any]], total: int) -> None:
    from rich.cells import cell_len

    widest = min(max((cell_len(visible(summary["name"])) for summary in summaries), default=0), 40)
    for summary in summaries:
        outcome = str(summary["outcome"] or "")
        style = "green" if outcome in ("ok", "fixed", "ready") else "red"
        padding = " " * (widest - cell_len(visible(summary["name"])))
        screen.line((summary["name"], "bold"), f"{padding}  {summary['command'] or '':<11} ", (outcome, style))
    if not total:
        screen.line("There are no runs yet. `iqprobe ping` makes one.")
    elif total > len(summaries):
        screen.line((f"The newest {len(summaries)} of {count(total, 'run')}; --limit 0 lists all.", "dim"))
