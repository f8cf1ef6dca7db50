"""Start a server on loopback, wait until it answers, and stop it."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request

HOST = "127.0.0.1"
_START_SECONDS = 240
_ENV = {
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONDONTWRITEBYTECODE": "",  # without cached bytecode, a start takes several times as long
}


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def _answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def running(command, health_url, env):
    """Run the command and its children while the block lasts. LAB_LOG names a file that keeps their output."""
    command = list(map(str, command))
    with open(os.environ["LAB_LOG"], "a+b") if "LAB_LOG" in os.environ else tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=os.environ | _ENV | env, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(health_url):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    output = log.read()[-3000:].decode(errors="replace")
                    raise RuntimeError(f"{shlex.join(command)} did not start:\n{output}")
                time.sleep(0.1)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


@contextlib.contextmanager
def listening(command, env, health="/health"):
    """Run a server that takes --host and --port, and yield its root URL."""
    port = free_port()
    root = f"http://{HOST}:{port}"
    with running([*command, "--host", HOST, "--port", port], root + health, env):
        yield root
