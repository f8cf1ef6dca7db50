"""Several endpoints' verdicts as one table."""

from iqprobe.core.grid import Cell, Grid
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Part, Screen


def show_heading(screen: Screen, endpoint: str) -> None:
    screen.line((f"== {endpoint}", "bold cyan"))
    screen.file.flush()


def show_grid(screen: Screen, grid: Grid) -> None:
    rows = grid.rows()
    first_width = max(map(len, ["Endpoint", *rows])) + 2
    width = max(map(len, [*grid.agents, *(cell.verdict for cell in grid.cells)])) + 2
    titles = "".join(f"{agent or 'Verdict':<{width}}" for agent in grid.agents)
    screen.line((f"{'Endpoint':<{first_width}}{titles}", "dim"), wrap=False)
    for endpoint, cells in rows.items():
        codes = ", ".join(dict.fromkeys(cell.code for cell in cells if cell and cell.code))
        verdicts = [_verdict(cell, width) for cell in cells]
        screen.line((f"{endpoint:<{first_width}}", "bold"), *verdicts, (codes, "dim"), wrap=False)


def _verdict(cell: Cell | None, width: int) -> Part:
    return (f"{cell.verdict.upper():<{width}}", BADGES[cell.exit_status][1]) if cell else f"{'-':<{width}}"
