"""Read what can be compared from a run of doctor, or from a baseline."""

from pathlib import Path

from iqprobe.core.errors import BadInput
from iqprobe.probes.readback.conclusions import conclusions_of
from iqprobe.store.baselines import Snapshot, read_baseline, snapshot_of
from iqprobe.store.runs import RUN_FILE, endpoint_runs, read_about


def read_snapshots(path: Path) -> list[Snapshot]:
    if path.is_dir() and read_about(path).get("command") != "doctor":
        raise BadInput(
            f"{path} is not a run of doctor", "A run of doctor is compared with another, or with a baseline."
        )
    snapshots = _of_run(path) if path.is_dir() else read_baseline(path)
    if not snapshots:
        raise BadInput(f"{path} holds no finished diagnosis", "Run doctor again.")
    return snapshots


def _of_run(folder: Path) -> list[Snapshot]:
    return [
        snapshot_of(conclusion.document | {"endpoint": endpoint}, part / RUN_FILE)
        for endpoint, part in (endpoint_runs(folder) or {"": folder}).items()
        for conclusion in conclusions_of(read_about(part))
    ]
