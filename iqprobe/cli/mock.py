from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, Port, RunsFolder
from iqprobe.cli.output import Output
from iqprobe.inputs.find import find_inputs, load_replies
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.runs import RunStore

app = new_app()


@command(app, example="iqprobe mock failures/ --port 8099")
def mock(
    recordings: Annotated[list[str], Argument(metavar="RECORDING...", help="Runs, failures, logs or folders.")],
    output: Output,
    port: Port = 8099,
    any_request: Annotated[bool, Option("--any", help="Answer unmatched requests too, with each in turn.")] = False,
    runs: RunsFolder = RUNS,
) -> None:
    """Serve recordings back, to test your own client against a real fault."""
    from iqprobe.report.terminal.traffic import show_mock
    from iqprobe.serve.listener import Listener
    from iqprobe.serve.mock import Mock
    from iqprobe.serve.outcomes import MockStarted

    loaded = load_replies(find_inputs(recordings, RunStore(runs)))
    listener = Listener(port)
    output.report(MockStarted(f"{listener.url}/v1", len(loaded)), show_mock)
    with suppress(KeyboardInterrupt):
        listener.serve(Mock(loaded, any_request=any_request, log=Screen(stderr=True).line))
