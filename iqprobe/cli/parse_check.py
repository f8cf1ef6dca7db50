import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import FAILURES, RUNS, ExpectOption, FailuresFolder, LevelOptions, RunsFolder
from iqprobe.cli.output import Output
from iqprobe.cli.template_options import TemplateOption, with_dialect_of
from iqprobe.core.errors import BadInput
from iqprobe.inputs.find import find_files, find_inputs
from iqprobe.probes.offline import check_inputs, check_texts, load_request
from iqprobe.report.terminal.results import show_named_result
from iqprobe.store.failures import FailureStore
from iqprobe.store.runs import RunStore

app = new_app()


@command(app, example="iqprobe parse-check response.json --request request.json")
def parse_check(
    levels: LevelOptions,
    output: Output,
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT...",
            help="Runs, saved bodies, failure files, HAR files, cassettes, logs, printed objects, errors, folders, "
            "or - for stdin. FILE#3 is the third exchange in a file.",
        ),
    ] = None,
    request: Annotated[Path | None, Option(metavar="FILE", help="The request, or just its tools.")] = None,
    text: Annotated[bool, Option("--text", help="The inputs are a model's raw output, not responses.")] = False,
    expect: ExpectOption = None,
    template: TemplateOption = None,
    save: Annotated[bool, Option("--save", help="Archive what fails.")] = False,
    runs: RunsFolder = RUNS,
    failures: FailuresFolder = FAILURES,
) -> int:
    """Check offline that a response parses, and point at what doesn't."""
    if not inputs and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInput("no input was given", "Name a file, a folder or a run, or pipe a body in.")
    if text and save:
        raise BadInput("--save archives responses, and --text reads none")
    names, store = inputs or ["-"], RunStore(runs)
    rules = with_dialect_of(template, levels.rules(), runs)
    supplied = load_request(request) if request else None
    if text:
        results = check_texts(find_files(names, store), rules, supplied, expect)
    else:
        results = check_inputs(find_inputs(names, store), rules, supplied, expect)
    failure_store = FailureStore(failures)
    with output.reporting(show_named_result, counted="input") as reporters:
        for result in results:
            if save:
                failure_store.archive(result)
            reporters.add(result)
    if reporters.is_empty:
        raise BadInput("the input holds no chat exchange")
    return reporters.exit_status
