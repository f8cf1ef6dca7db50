"""Record the demo's replies and the example failures again: python -m tests.lab.record"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from iqprobe.cli.demo import RECORDINGS
from tests.lab.servers import serve

PROJECT = Path(__file__).parents[2]
DEMO = {
    "healthy": {"ping": "ping", "call": "tool-probe", "call-streamed": "tool-probe --stream"},
    "skip-parsing": {"call": "tool-probe"},
}
FAILURES = {
    "skip-parsing": "tool-probe payloads/weather.json",
    "healthy": "tool-probe payloads/weather.json --set max_tokens=18",
}


def iqprobe(words, url, *options):
    command = [sys.executable, "-m", "iqprobe", *words.split(), "--base-url", url, "--model", "granite", *options]
    subprocess.run(command, cwd=PROJECT, check=False)


def main():
    for old in (PROJECT / "failures").glob("*.json"):
        old.unlink()
    for profile, runs in DEMO.items():
        with serve(profile) as url, tempfile.TemporaryDirectory() as scratch:
            for name, words in runs.items():
                iqprobe(words, url, "--name", name, "--runs", scratch, "--failures", f"{scratch}/failures")
                shutil.rmtree(RECORDINGS / profile / name, ignore_errors=True)
                shutil.copytree(Path(scratch) / name, RECORDINGS / profile / name)
            iqprobe(FAILURES[profile], url, "--runs", scratch)


if __name__ == "__main__":
    main()
