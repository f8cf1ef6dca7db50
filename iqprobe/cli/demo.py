import os
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import typer

from iqprobe.cli.command import command, new_app
from iqprobe.cli.doctor import Scope, diagnose
from iqprobe.cli.live import LiveOptions
from iqprobe.cli.options import RUNS, RunsFolder
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.find import find_inputs, load_exchange
from iqprobe.report.terminal.doctor import show_diagnosis
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.runs import RunStore
from iqprobe.store.tape import read_tape

app = new_app()
RECORDINGS = Path(__file__).parent.parent / "recordings"
DOCTOR_PROFILE = "drop-results"
DOCTOR_TAPE = RECORDINGS / "doctor.jsonl.gz"
DOCTOR_SEED = 1  # the recorded requests hold the values that this gives

# The server that answers, what the step is for, its command, and the exit status that the recordings give it.
STEPS = (
    ("healthy", "Now step by step, on a healthy server. Get a baseline.", "ping", 0),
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
    """Watch doctor and the checklist at work on recordings. Needs no key, network or model."""
    screen, run = Screen(), RunStore(runs).create("demo")
    screen.line(("These replies are recordings", "bold"), " of a real llama.cpp server running granite-4.0-350m,")
    screen.line("served back on loopback. No model is running, and nothing leaves this machine.")
    with chdir(run.folder), _only_loopback():
        _announce(screen, "1. This server's calls look fine, yet its agent makes answers up. Why?", "doctor")
        with _serving(read_tape(DOCTOR_TAPE)):
            diagnosis = diagnose(LiveOptions(model="granite"), Scope(), DOCTOR_SEED, screen)
        show_diagnosis(screen, diagnosis)
        as_recorded = diagnosis.verdict == "broken"
        for number, (server, purpose, words, expected) in enumerate(STEPS, 2):
            _announce(screen, f"{number}. {purpose}", words)
            with _serving(map(load_exchange, find_inputs([str(RECORDINGS / server)], RunStore(RECORDINGS)))):
                status = context.find_root().command.main(words.split(), "iqprobe", standalone_mode=False)
            as_recorded = as_recorded and status == expected
    run.finish("ok" if as_recorded else "failed")
    screen.line()
    screen.line(f"The demo's files are in {run}. Now try your own endpoint:")
    screen.command("iqprobe", "doctor", "--base-url", "http://localhost:8000/v1")
    return 0 if as_recorded else 1


def _announce(screen: Screen, purpose: str, words: str) -> None:
    screen.line()
    screen.line((purpose, "bold cyan"))
    screen.line((f"$ iqprobe {words}", "bold"))
    screen.file.flush()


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
def _serving(exchanges: Iterable[Exchange]) -> Iterator[None]:
    from iqprobe.serve.listener import Listener
    from iqprobe.serve.mock import Mock

    with Listener(0).in_background(Mock([("demo", exchange) for exchange in exchanges])) as url:
        os.environ["IQPROBE_BASE_URL"] = f"{url}/v1"
        yield
