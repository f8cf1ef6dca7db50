"""Read back a run over several endpoints."""

from pathlib import Path
from typing import NamedTuple

from iqprobe.checks.case import Rules
from iqprobe.core.errors import BadInput
from iqprobe.core.grid import Cell, Grid
from iqprobe.core.shapes import read_shape
from iqprobe.probes.readback.sharing import open_for_sharing
from iqprobe.store.runs import RUN_FILE, RunStore, endpoint_runs, read_about
from iqprobe.store.stored_run import StoredRun


class StoredEndpoints(NamedTuple):
    name: str
    grid: Grid
    runs: dict[str, StoredRun]  # by endpoint


def read_grid(folder: Path) -> Grid:
    """It is empty if the run did not finish."""
    cells = read_shape(read_about(folder).get("grid", []), list[Cell], folder / RUN_FILE)
    if any(cell.exit_status not in (0, 1, 2) for cell in cells):
        raise BadInput(f"{folder / RUN_FILE}: an exit status in its grid is not 0, 1 or 2")
    return Grid(tuple(cells))


def open_endpoints(folder: Path, store: RunStore, rules: Rules) -> StoredEndpoints:
    runs = {name: open_for_sharing(part.as_posix(), store, rules) for name, part in endpoint_runs(folder).items()}
    return StoredEndpoints(folder.resolve().name, read_grid(folder), runs)
