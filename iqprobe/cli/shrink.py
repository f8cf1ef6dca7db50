import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iqprobe.cli.bulk_options import MaskedSettings
from iqprobe.cli.command import command, new_app
from iqprobe.cli.live import LiveOptions, run_session
from iqprobe.cli.output import Output
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.inputs.payload import load_as_failure
from iqprobe.probes.replay import Replay, check_settings
from iqprobe.probes.shrink.search import Shrinker
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.report.terminal.shrinking import describe_size, show_shrunk

app = new_app()


@command(app, example="iqprobe shrink failures/20270102-101500-bad-arguments.json")
def shrink(
    options: LiveOptions,
    output: Output,
    failure: Annotated[Path, Argument(metavar="FAILURE", help="A failure file or a request. It is not changed.")],
    max_requests: Annotated[int, Option(min=1, metavar="N", help="Send at most this many, checks included.")] = 100,
    settings: MaskedSettings = None,
) -> int:
    """Find the smallest request that still shows a failure's fault."""
    if failure.is_dir():
        raise BadInput(f"{failure} is a folder", "Name one failure file. `iqprobe parse-check --save RUN` makes one.")
    stored = load_as_failure(failure)
    check_settings(settings or [], [stored])
    replay = Replay.of(stored, settings or [])
    session, progress = options.open_session("shrink", max_requests), Screen(stderr=True)

    def note(step: str) -> None:
        progress.line((f"{session.requests:>3}/{max_requests} ", "dim"), f"{step}: {describe_size(shrinker.size)}")

    shrinker = Shrinker(session, replay, max_requests, note)
    progress.line(f"Shrinking {describe_size(shrinker.size)}, in at most {count(max_requests, 'request')}.")
    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with suppress(KeyboardInterrupt), progress.waiting("Ctrl-C keeps the smallest so far"):
            run_session(session, shrinker.run)
        shrunk = shrinker.save()
    except CannotTest as error:
        session.run.finish("interrupted" if error.code == "INTERRUPTED" else "untested")
        error.source = failure.as_posix()
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)
    return output.report(shrunk, show_shrunk)
