from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, LevelOptions, RunsFolder
from iqprobe.cli.output import Output
from iqprobe.probes.readback.reader import RunReader
from iqprobe.probes.readback.show import (
    agent_diagnoses,
    is_unreadable,
    list_runs,
    query_response,
    raw_response,
    read_back,
    stored_rates,
)
from iqprobe.report.terminal.results import show_named_result
from iqprobe.report.terminal.runs import show_listed_run, show_part_of_run
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.runs import LAST, RunStore, endpoint_runs

app = new_app()


@command(app, example="iqprobe show last --query 'choices\\[0].message'")
def show(
    levels: LevelOptions,
    output: Output,
    run: Annotated[str | None, Argument(metavar="RUN", help="A run's name, a path, or last.")] = None,
    raw: Annotated[bool, Option("--raw", help="Print the response's bytes.")] = False,
    query: Annotated[str | None, Option(metavar="EXPR", help="Print this part of the response (JMESPath).")] = None,
    limit: Annotated[int, Option(min=0, metavar="N", help="List this many runs; 0 lists all.")] = 20,
    runs: RunsFolder = RUNS,
) -> int:
    """List the runs, or show what one of them said."""
    store = RunStore(runs)
    if query:
        Screen().json(query_response(run or LAST, store, query), indent=None if output.as_json else 2)
    elif raw:
        Screen().raw(raw_response(run or LAST, store))
    elif run is None:
        _list(output, store, limit)
    elif parts := endpoint_runs(store.resolve(run)):
        return _show_endpoints(output, store, run, parts, levels)
    else:
        return _show_run(output, store, run, levels)
    return 0


def _list(output: Output, store: RunStore, limit: int) -> None:
    with output.reporting(show_listed_run) as reporters:
        for listed in list_runs(store, limit):
            reporters.add(listed)
    if reporters.is_empty:
        Screen(stderr=output.as_json).line("There are no runs yet. `iqprobe ping` makes one.")


def _show_endpoints(output: Output, store: RunStore, name: str, parts: dict[str, Path], levels: LevelOptions) -> int:
    from iqprobe.probes.endpoints import EndpointOutcome
    from iqprobe.probes.readback.endpoints import read_grid
    from iqprobe.report.terminal.grid import show_grid, show_heading

    screen, statuses = output.progress_screen(), []
    for endpoint, folder in parts.items():
        show_heading(screen, endpoint)
        statuses.append(
            _show_run(output.for_part(partial(EndpointOutcome, endpoint)), store, folder.as_posix(), levels)
        )
        screen.line()
    show_grid(screen, read_grid(store.resolve(name)))
    return max(statuses)


def _show_run(output: Output, store: RunStore, name: str, levels: LevelOptions) -> int:
    """Showing a failed run is a success. Only a run that can't be read is exit status 2."""
    rules = levels.rules()
    if not output.as_json and (rates := stored_rates(name, store, rules, "tool-probe", "loop")):
        from iqprobe.report.terminal.rates import show_rates

        output.report(rates, show_rates)
        return 0
    reader, status = RunReader(name, store, rules), 0
    view, counted = (show_part_of_run, "") if reader.conclusions() else (show_named_result, "input")
    with output.reporting(view, counted) as reporters:
        for outcome in read_back(reader):
            reporters.add(outcome)
            if is_unreadable(outcome):
                status = 2
    if not output.as_json and (diagnoses := agent_diagnoses(reader)):
        from iqprobe.report.terminal.agents import show_agents_summary

        show_agents_summary(Screen(), diagnoses)
    return status
