"""Bulk runs, as whole processes: every reply is recorded, checked and counted."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import IQPROBE, Figure, Usage, cost, run, share
from benchmarks.server import chunked, serving, whole

_IN_FLIGHT, _REPLY_SECONDS = 128, 0.2
_WAYS = {
    "accumulator": "openai's accumulator, jsonschema",
    "hand": "openai's bare chunks, jsonschema",
    "httpx": "httpx alone, discarding the bytes",
}


def _probe(folder: Path, url: str, payload: str, *flags: object) -> Usage:
    return run([*IQPROBE, "tool-probe", payload, "--base-url", url, *flags], folder)


def _write_lines(path: Path, lines: int) -> str:
    path.write_bytes(b"".join(inputs.encode(inputs.request(prompt=f"Note {n}.")) + b"\n" for n in range(lines)))
    return path.name


def throughput(folder: Path) -> Iterator[Figure]:
    lines, ideal = _IN_FLIGHT * 50, _IN_FLIGHT / _REPLY_SECONDS
    with serving(whole(inputs.encode(inputs.completion(inputs.note()))), _REPLY_SECONDS) as url:
        _probe(folder, url, _write_lines(folder / "warm.jsonl", 1))
        used = _probe(folder, url, _write_lines(folder / "many.jsonl", lines), "--concurrency", _IN_FLIGHT, "--json")
    assert json.loads(used.out.splitlines()[-1])["summary"]["ok"] == lines
    rate, work = lines / used.seconds, f"Bulk, {lines:,} lines, {_IN_FLIGHT} in flight, 200 ms replies"
    ours = f"{rate:.0f} a second, {used.cpu / lines * 1000:.2f} ms of CPU each"
    yield Figure(work, ours, f"the ideal: {ideal:.0f} a second", f"{rate / ideal:.0%}", "85%", rate / ideal >= 0.85)


def stream_cpu(folder: Path) -> Iterator[Figure]:
    """The cost of one more request: a long run's CPU time less a short one's, so that start-up is left out."""
    (folder / "one.json").write_bytes(inputs.encode(inputs.request()))
    sdk, workers, few, many = [sys.executable, Path(__file__).with_name("sdk_bulk.py")], 16, 16, 336

    def each(url: str, repeat: int) -> list[float]:
        ours = _probe(folder, url, "one.json", "--stream", "--repeat", repeat, "--concurrency", workers)
        return [ours.cpu, *(run([*sdk, way, url, "one.json", repeat, workers], folder).cpu for way in _WAYS)]

    for gap, arriving in ((0, "sent at once"), (0.002, "2 ms apart")):
        with serving(chunked(inputs.stream_events(200)), gap) as url:
            each(url, 1)
            short, long = each(url, few), each(url, many)
        ours, *peers = ((after - before) / (many - few) for before, after in zip(short, long, strict=True))
        for peer, (way, name) in zip(peers, _WAYS.items(), strict=True):
            yield share(f"Bulk, CPU for 200 events {arriving}", ours, peer, name, None if way == "httpx" else 0.5)


def memory(folder: Path) -> Iterator[Figure]:
    """Every reply fails, so each line is archived too."""
    with serving(whole(inputs.encode(inputs.completion("title=Ferry")))) as url:
        files = [_write_lines(folder / f"{lines}.jsonl", lines) for lines in (1, 5_000, 50_000)]
        probe = [*IQPROBE, "tool-probe", "--base-url", url, "--concurrency", 32, "--json"]
        _, short, long = (cost([*probe, name], folder, status=1).peak_megabytes for name in files)
    growth = long / short
    sizes = f"{long:.0f} MB", f"5,000 lines: {short:.0f} MB"
    yield Figure("Bulk, peak memory for 50,000 lines", *sizes, f"{growth:.2f} of it", "at most 1.1", growth <= 1.1)
