import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import FAILURES, RUNS, ExpectOption, FailuresFolder, Json, LevelOptions, RunsFolder
from iqprobe.cli.results import ResultPrinter
from iqprobe.cli.template_options import TemplateOption, with_dialect_of
from iqprobe.core.errors import BadInput
from iqprobe.inputs.find import find_inputs
from iqprobe.probes.offline import check_inputs, check_texts, load_request
from iqprobe.store.failures import FailureStore
from iqprobe.store.runs import RunStore

app = new_app()


@command(app, example="iqprobe parse-check response.json --request request.json")
def parse_check(
    levels: LevelOptions,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT...", help="Runs, saved bodies, failure files, folders, or - for stdin."),
    ] = None,
    request: Annotated[Path | None, Option(metavar="FILE", help="The request, or just its tools.")] = None,
    text: Annotated[bool, Option("--text", help="The inputs are a model's raw output, not responses.")] = False,
    expect: ExpectOption = None,
    template: TemplateOption = None,
    save: Annotated[bool, Option("--save", help="Archive what fails.")] = False,
    as_json: Json = False,
    runs: RunsFolder = RUNS,
    failures: FailuresFolder = FAILURES,
) -> int:
    """Check offline that a response parses, and point at what doesn't."""
    if not inputs and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInput("no input was given", "Name a file, a folder or a run, or pipe a body in.")
    if text and save:
        raise BadInput("--save archives responses, and --text reads none")
    found = find_inputs(inputs or ["-"], RunStore(runs))
    printer, store = ResultPrinter(as_json), FailureStore(failures)
    for result in (check_texts if text else check_inputs)(
        found, with_dialect_of(template, levels.rules(), runs), load_request(request) if request else None, expect
    ):
        if save:
            store.archive(result)
        printer.print(result)
    if not printer.statuses:
        raise BadInput("the input holds no chat exchange")
    return printer.finish()
