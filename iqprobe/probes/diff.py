"""Compare two things that the user names: two responses, two bulk runs, or two runs of doctor."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from iqprobe.checks.case import Rules
from iqprobe.core.errors import BadInput
from iqprobe.differ.changes import Diff
from iqprobe.differ.compare import compare
from iqprobe.inputs.find import load_exchange, one_input
from iqprobe.store.runs import RunStore, is_bulk, read_about

if TYPE_CHECKING:
    from iqprobe.probes.bulk.compare import Comparison
    from iqprobe.probes.doctor.compare import DoctorComparison


_BASELINE_START = re.compile(rb'"baseline"\s*:\s*\[')


def holds_diagnoses(path: Path) -> bool:
    """Whether it is a run of doctor, or a baseline file."""
    if path.is_dir():
        return read_about(path).get("command") == "doctor"
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return bool(_BASELINE_START.search(file.read(200).replace(b"\0", b"")))  # UTF-16 too


def compare_named(
    a: str, b: str, runs: RunStore, rules: Rules, *, values: bool, path: str | None
) -> "Diff | Comparison | DoctorComparison":
    if holds_diagnoses(runs.resolve(a)) or holds_diagnoses(runs.resolve(b)):
        from iqprobe.probes.doctor.compare import compare_snapshots
        from iqprobe.probes.readback.snapshots import read_snapshots

        if values or path:
            raise BadInput("--values and --path compare single responses", "Name one exchange of each, like RUN/001.")
        return compare_snapshots(read_snapshots(runs.resolve(a)), read_snapshots(runs.resolve(b)), (a, b), rules)
    if is_bulk(runs.resolve(a)) and is_bulk(runs.resolve(b)):
        if values or path:
            example = runs.resolve(a) / "001"
            raise BadInput("--values and --path compare single responses", f"Name one of each, like {example}.")
        return compare_bulk(a, b, runs, rules)
    left, right = one_input(a, runs), one_input(b, runs)
    diff = compare(load_exchange(left), load_exchange(right), rules, values=values, path=path)
    diff.sources = left.source, right.source
    return diff


def compare_bulk(a: str, b: str, runs: RunStore, rules: Rules) -> "Comparison":
    from iqprobe.probes.bulk.compare import compare_runs
    from iqprobe.probes.bulk.stored import open_stored

    return compare_runs(open_stored(runs.resolve(a), rules), open_stored(runs.resolve(b), rules))
