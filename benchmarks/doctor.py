"""`iqprobe doctor` beside `canitoolcall probe`, each on a fresh, healthy lab server. Needs tests/lab/setup.sh."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import IQPROBE, Figure, share
from tests.lab import servers


def _timed(command: list[str], folder: Path) -> tuple[float, subprocess.CompletedProcess[bytes]]:
    with servers.serve("healthy") as url:
        started = time.perf_counter()
        done = subprocess.run([*command, "--base-url", url, "--model", "granite"], cwd=folder, capture_output=True)
        return time.perf_counter() - started, done


def healthy(folder: Path) -> Iterator[Figure]:
    peer = shutil.which("canitoolcall") or shutil.which("canitoolcall", path=Path(sys.executable).parent)
    if not (peer and servers.LLAMA.exists()):
        raise ModuleNotFoundError(name="the lab" if peer else "canitoolcall")
    ours, done = _timed([*IQPROBE, "doctor", "--json"], folder)
    theirs, peer_done = _timed([peer, "probe", "--json", "-"], folder)
    report = json.loads(done.stdout)
    assert report["verdict"] == "ready" and peer_done.stdout.startswith(b"{")
    work = f"`doctor` on a healthy server, {report['requests']} requests"
    yield share(work, ours, theirs, "`canitoolcall probe`", 0.333)
