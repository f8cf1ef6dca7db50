"""Real model servers on loopback, healthy or with one known fault. Run setup.sh first.

python -m tests.lab.servers [PROFILE | ollama] lists the profiles, or serves one until interrupted.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

LAB = Path(os.environ.get("IQPROBE_LAB", Path.home() / ".cache/iqprobe-lab"))
WEIGHTS, LLAMA, OLLAMA = LAB / "granite.gguf", LAB / "llama/bin/llama-server", LAB / "ollama/bin/ollama"


class Profile(NamedTuple):
    cause: str | None  # the code that `iqprobe doctor` must give as the cause
    layer: str | None
    flags: str = ""
    edits: tuple[tuple[str, str], ...] = ()  # replacements made in the model's own template


TOOL_BRANCH = "{%- elif message.role == 'tool' %}"
PROFILES = {
    "healthy": Profile(None, None),
    "api-key": Profile("AUTH_FAILED", "client", "--api-key lab-key"),
    "api-prefix": Profile("WRONG_PATH", "client", "--api-prefix /llm"),
    "no-jinja": Profile("TOOLS_NOT_ENABLED", "server", "--no-jinja"),
    "skip-parsing": Profile("CALL_IN_CONTENT", "server", "--skip-chat-parsing"),
    "special": Profile("SPECIAL_TOKEN_LEAK", "server", "--special"),
    "small-context": Profile("CONTEXT_TOO_SMALL", "server", "-c 256"),
    "template-name": Profile("PROMPT_IGNORED", "template", "--chat-template llama3"),
    "chatml": Profile("TOOLS_IGNORED", "template", "--chat-template chatml"),
    "drop-tools": Profile(
        "TOOLS_IGNORED",
        "template",
        edits=(("{%- if available_tools is defined", "{%- set tools = [] %}{%- if available_tools is defined"),),
    ),
    "drop-results": Profile(
        "TOOL_RESULT_DROPPED", "template", edits=((TOOL_BRANCH, "{%- elif message.role == 'ipython' %}"),)
    ),
    "drop-calls": Profile(
        "TOOL_CALL_DROPPED", "template", edits=(("{%- if message.tool_calls %}", "{%- if false %}"),)
    ),
    "wrong-markers": Profile(
        "DIALECT_MISMATCH",
        "template",
        edits=(
            ('{{- \'<tool_call>\\n{"name": "\' }}', '{{- \'<function_call>\\n{"name": "\' }}'),
            ("{{- '}\\n</tool_call>' }}", "{{- '}\\n</function_call>' }}"),
        ),
    ),
    "double-encode": Profile(
        "TEMPLATE_DOUBLE_ENCODES",
        "template",
        edits=(("{{- tool_call.arguments | tojson }}", "{{- tool_call.arguments | tojson | tojson }}"),),
    ),
    "raise-on-tool": Profile(
        "TEMPLATE_ERROR",
        "template",
        edits=((TOOL_BRANCH, TOOL_BRANCH + "{{- raise_exception('Roles must alternate.') }}"),),
    ),
    "no-generation-prompt": Profile(
        "GENERATION_PROMPT_MISSING", "template", edits=(("{%- if add_generation_prompt %}", "{%- if false %}"),)
    ),
}


def edited_template(profile: Profile) -> str:
    source = (LAB / "granite-4.0-350m/chat_template.jinja").read_text(encoding="utf-8")
    for old, new in profile.edits:
        if old not in source:
            raise ValueError(f"the model's template no longer holds {old!r}")
        source = source.replace(old, new)
    return source


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def running(command, health_url, environment=None):
    server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 120
        while not answers(health_url):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start: {command}")
            time.sleep(0.1)
        yield
    finally:
        server.terminate()  # lets Ollama end its runner
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(5)
        server.kill()
        server.wait()


@contextlib.contextmanager
def serve(profile):
    """Yield the base URL of a llama.cpp that runs the profile, or the one of that name. Its model is `granite`."""
    profile, port = PROFILES.get(profile, profile), free_port()
    root = f"http://127.0.0.1:{port}"
    flags = f"--alias granite --host 127.0.0.1 --port {port} --offline -c 4096 -np 1 -t 1 {profile.flags}"
    command = [LLAMA, "-m", WEIGHTS, *flags.split()]
    with tempfile.TemporaryDirectory() as folder:
        if profile.edits:
            template = Path(folder) / "template.jinja"
            template.write_text(edited_template(profile), encoding="utf-8")
            command += ["--chat-template-file", template]
        with running(command, root + ("/llm" if "--api-prefix" in flags else "") + "/health"):
            yield root + "/v1"


@contextlib.contextmanager
def serve_ollama():
    """Yield the root URL of an Ollama with two models: `granite`, and `bare`, imported without a template."""
    host = f"127.0.0.1:{free_port()}"
    settings = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(LAB / "ollama-models")}
    environment = os.environ | settings
    modelfile = (Path(__file__).parent / "Modelfile").read_text().replace("./granite.gguf", str(WEIGHTS))
    with running([OLLAMA, "serve"], f"http://{host}/api/version", environment), tempfile.TemporaryDirectory() as folder:
        for name, text in (("granite", modelfile), ("bare", modelfile.partition("TEMPLATE")[0])):
            (Path(folder) / name).write_text(text)
            create = [OLLAMA, "create", name, "-f", Path(folder) / name]
            subprocess.run(create, env=environment, check=True, capture_output=True)
        yield f"http://{host}"


if __name__ == "__main__":
    if len(sys.argv) == 1:
        for name, known in PROFILES.items():
            print(f"{name:22} {known.layer or '-':9} {known.cause or '-'}")
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server = serve_ollama() if sys.argv[1] == "ollama" else serve(sys.argv[1])
        with server as url, contextlib.suppress(KeyboardInterrupt):
            print(url, flush=True)
            time.sleep(86400)
