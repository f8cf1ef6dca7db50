"""Where setup.sh puts the lab."""

import os
from pathlib import Path

LAB = Path(os.environ.get("IQPROBE_LAB", Path.home() / ".cache/iqprobe-lab"))
WEIGHTS, GRANITE_FOLDER = LAB / "granite.gguf", LAB / "granite-4.0-350m"

# For each part, the file that setup.sh writes last.
_LAST_FILES = {
    "llama.cpp": WEIGHTS,
    "ollama": LAB / "ollama/bin/ollama",
    **{part: LAB / part / "installed" for part in ("vllm", "sglang", "litellm", "agents")},
}


class Unavailable(Exception):
    """This machine lacks something that a test needs. The test then skips, with this message."""


def require(*parts):
    for part in parts:
        if not _LAST_FILES[part].exists():
            raise Unavailable(f"{part} is not installed; run tests/lab/setup.sh {part}")
