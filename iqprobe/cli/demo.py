import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import typer

from iqprobe.cli.command import command, new_app
from iqprobe.cli.options import RUNS, RunsFolder
from iqprobe.record.inputs import find_inputs, load_exchange
from iqprobe.record.runs import RunStore
from iqprobe.report.screen import Screen

app = new_app()
RECORDINGS = Path(__file__).parent.parent / "recordings"

# The server that answers, what the step is for, its command, and the exit status that the recordings give it.
STEPS = (
    ("healthy", "Get a baseline.", "ping", 0),
    ("healthy", "See where a tool call lands.", "tool-probe --name run1", 0),
    ("healthy", "Change a parameter.", "tool-probe --name run2 --stream", 0),
    ("healthy", "Compare the structure.", "diff run1 run2", 0),
    ("healthy", "Check that it parses.", "parse-check run2", 0),
    ("skip-parsing", "Now the server's parser is off. The failure is archived.", "tool-probe", 1),
    ("skip-parsing", "Replay it, as CI would.", "rerun failures", 1),
    ("healthy", "With the parser back on, replay it again.", "rerun failures", 0),
)


@command(app, example="iqprobe demo")
def demo(context: typer.Context, runs: RunsFolder = RUNS) -> int:
    """Walk the checklist against recordings. Needs no key, network or model."""
    screen, run = Screen(), RunStore(runs).create("demo")
    screen.line(("These replies are recordings", "bold"), " of a real llama.cpp server running granite-4.0-350m,")
    screen.line("served back on loopback. No model is running, and nothing leaves this machine.")
    as_recorded = True
    with chdir(run.folder), _only_loopback():
        for number, (server, purpose, words, expected) in enumerate(STEPS, 1):
            screen.line()
            screen.line((f"{number}. {purpose}", "bold cyan"))
            screen.line((f"$ iqprobe {words}", "bold"))
            screen.file.flush()
            with _recorded_server(server):
                status = context.find_root().command.main(words.split(), "iqprobe", standalone_mode=False)
            as_recorded = as_recorded and status == expected
    run.finish("ok" if as_recorded else "failed")
    screen.line()
    screen.line(f"The demo's files are in {run}. Now try your own endpoint:")
    screen.command("iqprobe", "tool-probe", "--base-url", "http://localhost:8000/v1")
    return 0 if as_recorded else 1


@contextmanager
def _only_loopback() -> Iterator[None]:
    """The user's endpoint, key and proxy settings have no part in the demo."""
    saved = dict(os.environ)
    for name in saved:
        if name.upper().startswith(("IQPROBE_", "OPENAI_")) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


@contextmanager
def _recorded_server(name: str) -> Iterator[None]:
    from iqprobe.serve.listener import Listener
    from iqprobe.serve.mock import Mock

    found = find_inputs([str(RECORDINGS / name)], RunStore(RECORDINGS))
    with Listener(0).in_background(Mock([(each.source, load_exchange(each)) for each in found])) as url:
        os.environ["IQPROBE_BASE_URL"] = f"{url}/v1"
        yield
