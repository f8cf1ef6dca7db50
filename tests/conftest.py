import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from iqprobe.cli.root import app
from iqprobe.store import masking
from tests.support.server import FakeServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Done(NamedTuple):
    status: int
    out: str
    err: str
    raw: bytes

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def json(self):
        (only,) = self.lines
        return only

    @property
    def codes(self):
        return [finding["code"] for finding in self.json["findings"]]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty current folder, with none of the user's own settings."""
    for name in list(os.environ):
        if name.startswith(("IQPROBE_", "OPENAI_", "FORCE_COLOR")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(masking, "_protected", masking._Protected())
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(home):
    """Run a command in this process."""

    def run(*words, stdin=None):
        done = CliRunner().invoke(app, list(map(str, words)), input=stdin, catch_exceptions=False, prog_name="iqprobe")
        return Done(done.exit_code, done.stdout, done.stderr, done.stdout_bytes)

    return run


@pytest.fixture
def spawn(home):
    """Start a command as a process of its own; it is killed at the end of the test."""
    started = []

    def start(*words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen([sys.executable, "-m", "iqprobe", *map(str, words)], **(pipes | options)))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def fake():
    """Start a FakeServer."""
    started = []

    def start(*answers, **options):
        started.append(FakeServer(*answers, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def save(home):
    """Write bytes, text or a JSON value to a file, and give its name."""

    def write(name, content):
        if not isinstance(content, bytes | str):
            content = json.dumps(content, ensure_ascii=False)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write
