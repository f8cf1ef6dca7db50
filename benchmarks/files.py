"""Commands that read a file of the user's, each as a whole process, on a small file and a large one."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import traffic
from benchmarks.measure import IQPROBE, Cost, Figure, NoInput, cost, least_cpu, share, shown

_HAR_SHAPES = {"a browser's": traffic.browser_entries, "an agent's": traffic.agent_entries}
_JSON_LOAD = "import json, sys; json.load(open(sys.argv[1], encoding='utf-8'))"


def har(folder: Path) -> Iterator[Figure]:
    file = folder / "traffic.har"
    ours, peer = [*IQPROBE, "parse-check", file], [sys.executable, "-c", _JSON_LOAD, file]
    for shape, entries in _HAR_SHAPES.items():
        for megabytes, rounds in ((1, 3), (200, 1)):
            exchanges = traffic.write_har(file, entries(), megabytes * 10**6)
            work = f"`parse-check`, {shape} HAR of {megabytes} MB, {exchanges:,} exchanges"
            mine, theirs = (min(cost(command, folder) for _ in range(rounds)) for command in (ours, peer))
            yield Figure(work, _shown(mine), f"`json.load`: {_shown(theirs)}", _ratios(mine, theirs))


def _shown(used: Cost) -> str:
    return f"{shown(used.cpu)}, {used.peak_megabytes:.0f} MB"


def _ratios(mine: Cost, theirs: Cost) -> str:
    return f"{mine.cpu / theirs.cpu:.1f}× the time, {mine.peak_megabytes / theirs.peak_megabytes:.2f}× the memory"


def template_fix(folder: Path, templates: Path | None = None) -> Iterator[Figure]:
    by_size = sorted(templates.resolve().glob("*.jinja"), key=lambda path: path.stat().st_size) if templates else []
    if not by_size:
        raise NoInput("it needs --templates, a folder of .jinja files")
    for template in (by_size[0], by_size[-1]):
        fix = [*IQPROBE, "template", "fix", template, "--output", "fixed.jinja", "--force"]
        audit = [*IQPROBE, "template", "audit", template]
        times = least_cpu(fix, audit, folder=folder, rounds=2, statuses=(0, 1))
        work = f"`template fix`, {template.stem}, {template.stat().st_size / 1000:.1f} KB"
        yield share(work, *times, "`template audit`", None)
