from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, LevelOptions, RunsFolder
from iqprobe.cli.output import CiOutput
from iqprobe.differ.changes import Diff
from iqprobe.probes.diff import compare_named
from iqprobe.report.terminal.diffs import show_diff
from iqprobe.store.runs import RunStore

app = new_app()
_SIDE = "A run's name, a path, a failure file, a baseline, or last."


@command(app, example="iqprobe diff run1 run2", untested={"same": False, "changes": []})
def diff(
    levels: LevelOptions,
    output: CiOutput,
    a: Annotated[str, Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, Argument(metavar="B", help=_SIDE)],
    values: Annotated[bool, Option("--values", help="Compare values too, except ids, times and usage.")] = False,
    path: Annotated[str | None, Option(metavar="EXPR", help="Compare only the fields here (JMESPath).")] = None,
    runs: RunsFolder = RUNS,
) -> int:
    """Say whether one parser will read two responses, and which fields differ; or compare two bulk or doctor runs."""
    outcome = compare_named(a, b, RunStore(runs), levels.rules(), values=values, path=path)
    if isinstance(outcome, Diff):
        return output.report(outcome, show_diff)
    from iqprobe.probes.doctor.compare import DoctorComparison
    from iqprobe.report.terminal.doctor_diffs import show_doctor_comparison
    from iqprobe.report.terminal.rates import show_comparison

    return output.report(outcome, show_doctor_comparison if isinstance(outcome, DoctorComparison) else show_comparison)
