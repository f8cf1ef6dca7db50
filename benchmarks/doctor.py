"""`iqprobe doctor` beside `canitoolcall probe`, each on a fresh, healthy lab server. Needs tests/lab/setup.sh."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import IQPROBE, Figure, NotRun, share
from tests.lab import llama_cpp, servers


def _timed(command: list[str], folder: Path) -> tuple[float, subprocess.CompletedProcess[bytes]]:
    with servers.serve("healthy") as url:
        started = time.perf_counter()
        done = subprocess.run([*command, "--base-url", url, "--model", "granite"], cwd=folder, capture_output=True)
        return time.perf_counter() - started, done


def healthy(folder: Path) -> Iterator[Figure]:
    peer = shutil.which("canitoolcall") or shutil.which("canitoolcall", path=Path(sys.executable).parent)
    if not (peer and llama_cpp.PROGRAM.exists()):
        raise NotRun("it needs `pip install canitoolcall` and tests/lab/setup.sh")
    ours, done = _timed([*IQPROBE, "doctor", "--json"], folder)
    theirs, peer_done = _timed([peer, "probe", "--json", "-"], folder)
    report = json.loads(done.stdout)
    if report["verdict"] != "ready" or not peer_done.stdout.startswith(b"{"):
        raise NotRun(f"its verdict is {report['verdict']}, and the peer exits {peer_done.returncode}")
    work = f"`doctor` on a healthy server, {report['requests']} requests"
    yield share(work, ours, theirs, "`canitoolcall probe`", 0.25)
