"""`iqprobe doctor` beside `canitoolcall probe`, each on a fresh, healthy lab server. Needs tests/lab/setup.sh."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import IQPROBE, share
from tests.lab import servers


def _timed(command: list[str], folder: str) -> tuple[float, subprocess.CompletedProcess[bytes]]:
    with servers.serve("healthy") as url:
        started = time.perf_counter()
        done = subprocess.run([*command, "--base-url", url, "--model", "granite"], cwd=folder, capture_output=True)
        return time.perf_counter() - started, done


def main() -> int:
    peer = shutil.which("canitoolcall") or shutil.which("canitoolcall", path=Path(sys.executable).parent)
    if not (peer and servers.LLAMA.exists()):
        print("doctor: not run. It needs `pip install canitoolcall` and tests/lab/setup.sh.")
        return 2
    with tempfile.TemporaryDirectory() as folder:
        ours, done = _timed([*IQPROBE, "doctor", "--json"], folder)
        theirs, peer_done = _timed([peer, "probe", "--json", "-"], folder)
    report = json.loads(done.stdout)
    if report["verdict"] != "ready" or not peer_done.stdout.startswith(b"{"):
        print(f"doctor: no figure. Its verdict is {report['verdict']}, and the peer exits {peer_done.returncode}.")
        return 2
    work = f"doctor on a healthy server, {report['requests']} requests"
    figure = share(work, ours, theirs, "canitoolcall probe", 0.333)
    print(f"| Work | iqprobe | Peer | Ratio | Target | Holds |\n|---|---|---|---|---|---|\n{figure}")
    return int(not figure.holds)


if __name__ == "__main__":
    sys.exit(main())
