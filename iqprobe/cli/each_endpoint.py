"""Run a command once for each of several endpoints, as one run with one report."""

from collections.abc import Callable
from dataclasses import replace

from iqprobe.cli.live import LiveOptions
from iqprobe.cli.output import Output
from iqprobe.client.config import endpoint_names, read_endpoint_table
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import worst_status
from iqprobe.core.outcome import Outcome
from iqprobe.probes.endpoints import EndpointOutcome, EndpointsRun
from iqprobe.report.terminal.grid import show_grid, show_heading

_VERDICTS = (0, 1, 2)  # any other exit status means that the user stopped the command


def run_on_each(
    command: str, options: LiveOptions, output: Output, run_one: Callable[[LiveOptions, Output], int]
) -> int:
    """The endpoints take turns, since two of them may be the same server or share a rate limit."""
    if options.base_url:
        raise BadInput("--base-url can't be given with several endpoints", "Add that URL to iqprobe.toml.")
    # A mistyped name is refused before anything is sent. A table's model outranks IQPROBE_MODEL, which fits only one.
    models = {name: read_endpoint_table(name).model for name in endpoint_names(options.endpoints or ())}
    whole = EndpointsRun(options.run_store(), command, options.name, list(models))
    screen, statuses = output.progress_screen(), []
    with output.files() as files:
        for name, model in models.items():

            def label(outcome: Outcome, name: str = name) -> Outcome:
                whole.note_outcome(name, outcome)
                files.add(labelled := EndpointOutcome(name, outcome))
                return labelled

            show_heading(screen, name)
            own = replace(options, endpoints=[name], model=options.model or model)
            own = replace(own, runs=whole.run.folder, name=whole.folders[name], reuse_name=False)
            statuses.append(run_one(own, output.for_part(label)))
            if statuses[-1] not in _VERDICTS:
                return statuses[-1]
            whole.note_end(name, statuses[-1])
            screen.line()
    show_grid(screen, whole.finish())
    screen.field("Run", str(whole.run), wrap=False)
    return worst_status(statuses)
