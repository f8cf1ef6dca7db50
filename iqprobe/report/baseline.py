"""Write doctor's diagnoses as a baseline, for `iqprobe diff` to compare later runs with."""

from pathlib import Path

from iqprobe.core.outcome import Outcome
from iqprobe.report.reporter import Reporter
from iqprobe.store.baselines import Snapshot, snapshot_of, write_baseline


class BaselineReporter(Reporter):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._snapshots: list[Snapshot] = []

    def add(self, outcome: Outcome) -> None:
        if "checks" in (report := outcome.to_dict()):
            self._snapshots.append(snapshot_of(report, self._path))

    def close(self) -> None:
        write_baseline(self._path, self._snapshots)
