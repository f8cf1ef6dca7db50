from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, Json, LevelOptions, RunsFolder
from iqprobe.cli.results import ResultPrinter
from iqprobe.core.errors import BadInput
from iqprobe.differ.compare import query as search
from iqprobe.inputs.find import find_inputs, load_exchange, one_input, path_of
from iqprobe.probes.offline import check_inputs
from iqprobe.report.terminal.runs import show_runs
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.files import read_bytes
from iqprobe.store.recording import RAW
from iqprobe.store.runs import LAST, RunStore, is_bulk
from iqprobe.wire.read import read_reply

app = new_app()


@command(app, example="iqprobe show last --query 'choices\\[0].message'")
def show(
    levels: LevelOptions,
    run: Annotated[str | None, Argument(metavar="RUN", help="A run's name, a path, or last.")] = None,
    raw: Annotated[bool, Option("--raw", help="Print the response's bytes.")] = False,
    query: Annotated[str | None, Option(metavar="EXPR", help="Print this part of the response (JMESPath).")] = None,
    limit: Annotated[int, Option(min=0, metavar="N", help="List this many runs; 0 lists all.")] = 20,
    as_json: Json = False,
    runs: RunsFolder = RUNS,
) -> int:
    """List the runs, or show one."""
    store, screen = RunStore(runs), Screen()
    if raw or query:
        _show_body(screen, store, run or LAST, query, as_json)
    elif run is None:
        names = store.newest_first()
        listed = [store.summary(name) for name in names[: limit or None]]
        for summary in listed if as_json else ():
            screen.json(summary)
        if not as_json:
            show_runs(screen, listed, len(names))
    elif not (as_json or levels.flags()) and is_bulk(folder := store.resolve(run), "tool-probe"):
        from iqprobe.probes.bulk.stored import open_stored
        from iqprobe.report.terminal.rates import show_rates

        show_rates(screen, open_stored(folder).summary())
    else:
        printer, unreadable = ResultPrinter(as_json), False
        for result in check_inputs(find_inputs([run], store), levels.rules()):
            printer.print(result)
            unreadable = unreadable or result.exchange is None
        printer.finish()
        return 2 if unreadable else 0
    return 0


def _show_body(screen: Screen, store: RunStore, run: str, query: str | None, as_json: bool) -> None:
    found = one_input(run, store)
    path = path_of(found)
    if query is None:
        screen.raw(read_bytes(path / RAW) if path.is_dir() else load_exchange(found).body)
        return
    document = read_reply(load_exchange(found).body).document
    if document is None:
        raise BadInput(f"{found.source}: the response is not JSON", "Look at it with --raw.")
    screen.json(search(query, document), indent=None if as_json else 2)
