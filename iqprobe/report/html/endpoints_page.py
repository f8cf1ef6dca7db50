"""One HTML page for a run over several endpoints: the grid of verdicts, then each endpoint's conclusions."""

from iqprobe.core.grid import Grid
from iqprobe.report.html.page import render_page
from iqprobe.store.stored_run import STATUS_OF_EXIT, StoredRun


def endpoints_page(name: str, grid: Grid, runs: dict[str, StoredRun]) -> str:
    numbers = {endpoint: number for number, endpoint in enumerate(runs, 1)}
    return render_page("endpoints.html", name=name, grid=grid, runs=runs, numbers=numbers, tones=STATUS_OF_EXIT)
