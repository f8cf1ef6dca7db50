from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, Json, Port, RunsFolder
from iqprobe.inputs.find import find_inputs, load_exchange
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.runs import RunStore

app = new_app()


@command(app, example="iqprobe mock failures/ --port 8099")
def mock(
    recordings: Annotated[list[str], Argument(metavar="RECORDING...", help="Runs, failure files, or folders.")],
    port: Port = 8099,
    any_request: Annotated[bool, Option("--any", help="Answer unmatched requests too, with each in turn.")] = False,
    as_json: Json = False,
    runs: RunsFolder = RUNS,
) -> None:
    """Serve recordings back, to test your own client against a real fault."""
    from iqprobe.serve.listener import Listener
    from iqprobe.serve.mock import Mock

    loaded = [(found.source, load_exchange(found)) for found in find_inputs(recordings, RunStore(runs))]
    listener, screen = Listener(port), Screen()
    if as_json:
        screen.json({"url": f"{listener.url}/v1", "recordings": len(loaded)})
    else:
        screen.line(f"Serving {count(len(loaded), 'recording')} at {listener.url}/v1 (Ctrl-C stops it)")
        screen.file.flush()
    with suppress(KeyboardInterrupt):
        listener.serve(Mock(loaded, any_request=any_request, log=Screen(stderr=True).line))
