import os
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from iqprobe.cli.command import command, new_app
from iqprobe.cli.doctor import Scope, diagnose_agents
from iqprobe.cli.live import LiveOptions
from iqprobe.cli.options import RUNS, RunsFolder
from iqprobe.core.exchange import Exchange
from iqprobe.inputs.find import find_inputs, load_exchange
from iqprobe.report.terminal.agents import show_agent
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.runs import RunStore
from iqprobe.store.tape import read_tape

app = new_app()
RECORDINGS = Path(__file__).parent.parent / "recordings"
DEMO_AGENT, DEMO_MODEL = "pi", "granite"
DOCTOR_SEED = 1  # the recorded requests hold the values that this gives

# The recording, what the step is for, and the exit status that the recording gives it.
DOCTOR_STEPS = (
    ("before-fix", "Can I wire this endpoint into my agent? If not, what do I change?", 1),
    ("after-fix", "The server was restarted with those flags. Ask again.", 0),
)
# The server that answers, what the step is for, its command, and the exit status that the recordings give it.
CHECKLIST_STEPS = (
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
def demo(
    context: typer.Context,
    checklist: Annotated[bool, typer.Option("--checklist", help="Show the checklist, in place of doctor.")] = False,
    runs: RunsFolder = RUNS,
) -> int:
    """Watch doctor find a fault and hand over the fix, on recordings. Needs no key, network or model."""
    screen, run = Screen(), RunStore(runs).create("demo")
    server = "llama.cpp" if checklist else "vLLM"
    screen.line(("These replies are recordings", "bold"), f" of a real {server} server running granite-4.0-350m.")
    with chdir(run.folder), _only_loopback():
        as_recorded = all(list(_show_checklist(screen, context) if checklist else _show_doctor(screen)))
    run.finish("ok" if as_recorded else "failed")
    screen.line()
    screen.line(f"The demo's files are in {run}. Now try your own endpoint:")
    screen.command("iqprobe", "doctor", "--base-url", "http://localhost:8000/v1", "--agent", "all")
    return 0 if as_recorded else 1


def doctor_tape(name: str) -> Path:
    return RECORDINGS / f"{name}.jsonl.gz"


def _show_doctor(screen: Screen) -> Iterator[bool]:
    """Whether each step ends as it was recorded."""
    for number, (name, purpose, expected) in enumerate(DOCTOR_STEPS, 1):
        _announce(screen, f"{number}. {purpose}", f"doctor --agent {DEMO_AGENT}")
        with _serving(read_tape(doctor_tape(name))):
            diagnoses = diagnose_agents(LiveOptions(model=DEMO_MODEL), Scope(agents=[DEMO_AGENT]), DOCTOR_SEED)
        for diagnosis in diagnoses:
            show_agent(screen, diagnosis)
            yield diagnosis.exit_status == expected


def _show_checklist(screen: Screen, context: typer.Context) -> Iterator[bool]:
    for number, (server, purpose, words, expected) in enumerate(CHECKLIST_STEPS, 1):
        _announce(screen, f"{number}. {purpose}", words)
        with _serving(map(load_exchange, find_inputs([str(RECORDINGS / server)], RunStore(RECORDINGS)))):
            yield context.find_root().command.main(words.split(), "iqprobe", standalone_mode=False) == expected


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
