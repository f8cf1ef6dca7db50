"""Which runs of the doctor are recorded, and where. `python -m tests.lab.record doctor` makes them again."""

from pathlib import Path

from iqprobe.cli.demo import DOCTOR_PROFILE, DOCTOR_TAPE

# Behind a gateway that offers only the chat route.
BLACK_BOX = ("drop-tools", "drop-results", "drop-calls", "template-name", "skip-parsing")
OLLAMA = {"granite": ("ready", None, None), "bare": ("broken", "TOOLS_NOT_ENABLED", "template")}


def tape(name):
    return DOCTOR_TAPE if name == DOCTOR_PROFILE else Path(__file__).parent / "recordings" / f"{name}.jsonl.gz"
