"""Timers, and the one form that every figure is printed in."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

IQPROBE = [sys.executable, "-m", "iqprobe"]
_PEAK = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)"""


class NotRun(Exception):
    """Why a row has no figure."""


class NoInput(Exception):
    """The row needs files that the project does not ship. That is an error only if the row was named."""


class Figure(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    target: str = ""
    holds: bool | None = None

    def __str__(self) -> str:
        cells = (*self[:5], {True: "yes", False: "NO", None: ""}[self.holds])
        return f"| {' | '.join(cells)} |"


class Usage(NamedTuple):
    seconds: float
    cpu: float
    out: bytes


class Cost(NamedTuple):
    cpu: float
    peak_megabytes: float


def shown(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def faster(work: str, ours: float, peer: float, peer_name: str, target: float | None) -> Figure:
    goal = (f"{target:g}× as fast", peer / ours >= target) if target else ()
    return Figure(work, shown(ours), f"{peer_name}: {shown(peer)}", f"{peer / ours:.1f}× as fast", *goal)


def share(work: str, ours: float, peer: float, peer_name: str, target: float | None) -> Figure:
    goal = (f"at most {target:g}", ours / peer <= target) if target else ()
    return Figure(work, shown(ours), f"{peer_name}: {shown(peer)}", f"{ours / peer:.2f} of it", *goal)


def best_cpu(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least CPU time of each, taking turns so that a busy spell falls on all of them."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for position, work in enumerate(works):
            started = time.process_time()
            work()
            best[position] = min(best[position], time.process_time() - started)
    return best


def median_walls(*commands: Sequence[str], folder: Path, rounds: int = 21) -> list[float]:
    """The first round only fills the bytecode cache."""
    times = [[run(command, folder).seconds for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def least_cpu(*commands: Sequence[object], folder: Path, rounds: int, statuses: Sequence[int] = (0,)) -> list[float]:
    """Of each whole process, with the children that it waited for."""
    times = [[run(command, folder, statuses).cpu for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


@cache
def _bytecode_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def environment() -> dict[str, str]:
    """Without the user's endpoints, keys and proxies, and with bytecode cached as it is after an install."""
    own = ("IQPROBE_", "OPENAI_", "PYTHONDONTWRITEBYTECODE")
    kept = {k: v for k, v in os.environ.items() if not (k.startswith(own) or k.upper().endswith("_PROXY"))}
    return kept | {"PYTHONPYCACHEPREFIX": _bytecode_folder().name}


def run(command: Sequence[object], folder: Path, statuses: Sequence[int] = (0,)) -> Usage:
    """A whole process. One that fails would be timed doing the wrong thing, so that is an error."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment(), stdout=out, stderr=err)
        _, status, used = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        out.seek(0), err.seek(0)
        said = err.read().decode(errors="replace")
        if process.returncode not in statuses or "Traceback" in said:
            raise RuntimeError(f"{command} ended with {process.returncode}: {said[-800:]} {out.read(800)!r}")
        return Usage(seconds, used.ru_utime + used.ru_stime, out.read())


def cost(command: Sequence[object], folder: Path, status: int = 0) -> Cost:
    """Started from a small process, since a child's peak begins at its parent's size."""
    cpu, peak = map(float, run([sys.executable, "-c", _PEAK, *command], folder, [status]).out.split())
    return Cost(cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))
