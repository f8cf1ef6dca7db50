"""Whole processes, from start to exit, where imports are nearly all of the time."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import IQPROBE, Figure, median_walls, share
from benchmarks.server import serving, whole

_SDK_SCRIPT = """import sys, openai
client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
print(client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}]).choices[0].message)
"""
_EMPTY_APP = "import typer\napp = typer.Typer()\napp.command()(lambda: None)\napp()\n"


def ping(folder: Path) -> Iterator[Figure]:
    with serving(whole(inputs.encode(inputs.completion()))) as url:
        ours, peer = [*IQPROBE, "ping", "--base-url", url, "--model", "m"], [sys.executable, "-c", _SDK_SCRIPT, url]
        yield share("`ping`, whole process", *median_walls(ours, peer, folder=folder), "an openai script", 0.6)


def parse_check(folder: Path) -> Iterator[Figure]:
    (folder / "reply.json").write_bytes(inputs.encode(inputs.completion(inputs.note())))
    (folder / "request.json").write_bytes(inputs.encode(inputs.request()))
    alone = [*IQPROBE, "parse-check", "reply.json"]
    commands = alone, [*alone, "--request", "request.json"], [sys.executable, "-c", _EMPTY_APP]
    ours, with_schema, peer = median_walls(*commands, folder=folder)
    yield share("`parse-check`, whole process", ours, peer, "an empty Typer app", 1.5)
    yield share("the same, with `--request`", with_schema, peer, "an empty Typer app", None)
