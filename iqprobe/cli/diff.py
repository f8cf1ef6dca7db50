from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.checks.delivery import check_ending
from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, Json, RunsFolder
from iqprobe.core.errors import BadInput
from iqprobe.differ.compare import compare
from iqprobe.inputs.find import Input, load_exchange, one_input
from iqprobe.report.terminal.diffs import show_diff
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.runs import RunStore, is_bulk

app = new_app()
_SIDE = "A run's name, a path, a failure file, or last."


@command(app, example="iqprobe diff run1 run2", untested={"same": False, "changes": []})
def diff(
    a: Annotated[str, Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, Argument(metavar="B", help=_SIDE)],
    values: Annotated[bool, Option("--values", help="Compare values too, except ids, times and usage.")] = False,
    path: Annotated[str | None, Option(metavar="EXPR", help="Compare only this part (JMESPath).")] = None,
    as_json: Json = False,
    runs: RunsFolder = RUNS,
) -> int:
    """Compare the structure of two responses, by field path; or the rates of two bulk runs."""
    folders = [RunStore(runs).resolve(name) for name in (a, b)]
    if all(map(is_bulk, folders)):
        if values or path:
            raise BadInput("--values and --path compare single responses", f"Name one of each, like {folders[0]}/001.")
        return _diff_bulk(folders, as_json)
    left, right = (one_input(name, RunStore(runs)) for name in (a, b))
    result = compare(_body(left), _body(right), values=values, path=path)
    if as_json:
        Screen().json(result.to_dict())
    else:
        show_diff(Screen(), result, left.source, right.source)
    return 0 if result.same else 1


def _diff_bulk(folders: list[Path], as_json: bool) -> int:
    from iqprobe.probes.bulk.compare import compare_runs
    from iqprobe.probes.bulk.stored import open_stored
    from iqprobe.report.terminal.rates import show_comparison

    comparison = compare_runs(*map(open_stored, folders))
    if as_json:
        Screen().json(comparison.to_dict())
    else:
        show_comparison(Screen(), comparison)
    return comparison.exit_status


def _body(found: Input) -> bytes:
    exchange = load_exchange(found)
    if (ending := check_ending(exchange)) and ending.untested:
        raise BadInput(f"{found.source} holds no whole response to compare ({ending})")
    return exchange.body
