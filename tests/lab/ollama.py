"""The real Ollama with two models: `granite`, and `bare`, which is Granite imported without a template."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tests.lab.installation import LAB, WEIGHTS, require
from tests.lab.process import HOST, free_port, running

PROGRAM = LAB / "ollama/bin/ollama"


@contextlib.contextmanager
def serve(**settings):
    """Yield the root URL. `settings` are Ollama's environment variables."""
    require("llama.cpp", "ollama")
    host = f"{HOST}:{free_port()}"
    env = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(LAB / "ollama-models")} | settings
    modelfile = (Path(__file__).parent / "Modelfile").read_text().replace("./granite.gguf", str(WEIGHTS))
    with running([PROGRAM, "serve"], f"http://{host}/api/version", env), tempfile.TemporaryDirectory() as folder:
        for name, text in (("granite", modelfile), ("bare", modelfile.partition("TEMPLATE")[0])):
            (Path(folder) / name).write_text(text)
            create = [PROGRAM, "create", name, "-f", Path(folder) / name]
            subprocess.run(create, env=os.environ | env, check=True, capture_output=True)
        yield f"http://{host}"
