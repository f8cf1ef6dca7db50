"""Compare two things that the user names: two responses, or two bulk runs."""

from typing import TYPE_CHECKING

from iqprobe.checks.case import Rules
from iqprobe.core.errors import BadInput
from iqprobe.differ.changes import Diff
from iqprobe.differ.compare import compare
from iqprobe.inputs.find import load_exchange, one_input
from iqprobe.store.runs import RunStore, is_bulk

if TYPE_CHECKING:
    from iqprobe.probes.bulk.compare import Comparison


def compare_named(
    a: str, b: str, runs: RunStore, rules: Rules, *, values: bool, path: str | None
) -> "Diff | Comparison":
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
