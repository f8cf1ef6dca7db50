"""Each command on a large input and on a tenth of it. The peer is the smaller run."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import iqprobe
from benchmarks import inputs
from benchmarks.measure import IQPROBE, Figure, best_cpu, least_cpu, run, shown
from benchmarks.server import serving, whole

# "About ten": past the processor's caches, a bare json.loads of 5 MB itself takes 14 times that of a tenth.
_MOST = 15
_TEMPLATE = """{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}{% for m in messages %}<|{{ m.role }}|>
{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}
{% endfor %}<|assistant|>"""


def _figure(work: str, small: float, large: float) -> Figure:
    ratio = large / small
    return Figure(work, shown(large), f"a tenth: {shown(small)}", f"{ratio:.1f}× the time", "about 10×", ratio <= _MOST)


def _reply(arguments: str) -> bytes:
    return inputs.encode(inputs.completion(arguments))


def _library_works(scale: int) -> dict[str, Callable[[], object]]:
    arguments, request, small = inputs.note(378_000 * scale), inputs.request(), _reply(inputs.note())
    good, other, cut = _reply(arguments), _reply(arguments.replace("Ferry", "Boat")), _reply(arguments[:-9])
    text = f'<tool_call>\n{{"name": "save_note", "arguments": {arguments}}}\n</tool_call>'
    stream = b"".join(inputs.stream_events(10_000 * scale))
    return {
        "`check`, 5 MB argument": partial(iqprobe.check, good, request),
        "`check`, 5 MB argument, cut off": partial(iqprobe.check, cut, request),
        "`check`, 100,000 events": partial(iqprobe.check, stream, request | {"stream": True}),
        "`check`, 500 tools": partial(iqprobe.check, small, inputs.request(tools=50 * scale)),
        "`check`, 2,000 messages": partial(iqprobe.check, small, inputs.request(messages=200 * scale)),
        "`parse_text`, 5 MB argument": partial(iqprobe.parse_text, text, request["tools"]),
        "`diff`, 5 MB argument": partial(iqprobe.diff, good, other, values=True),
        "`retry_message`, 5 MB argument": partial(iqprobe.retry_message, iqprobe.check(cut, request)),
    }


def library(_: Path) -> Iterator[Figure]:
    small, large = _library_works(1), _library_works(10)
    for work in small:
        yield _figure(work, *best_cpu(small[work], large[work]))


def _command_times(folder: Path, scale: int) -> dict[str, float]:
    arguments = inputs.note(378_000 * scale)
    files = {
        "big.json": _reply(arguments),
        "cut.json": _reply(arguments[:-9]),
        "one.json": inputs.encode(inputs.request()),
        "tools.json": inputs.encode(inputs.request(tools=50 * scale)),
        "long.json": inputs.encode(inputs.request(messages=200 * scale)),
        "chat.jinja": _TEMPLATE.encode(),
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for number in range(5_000 * scale):
        (stored := folder / "many" / f"run-{number}").mkdir(parents=True)
        (stored / "run.json").write_text(
            json.dumps({"format": 1, "command": "ping", "finished": True, "outcome": "ok"})
        )
    with serving(whole(files["cut.json"])) as big, serving(whole(_reply(inputs.note()))) as small:
        run([*IQPROBE, "tool-probe", "one.json", "--base-url", big, "--name", "cut"], folder, [1])
        run(
            [*IQPROBE, "tool-probe", "one.json", "--base-url", small, "--name", "bulk", "--repeat", 500 * scale], folder
        )
        commands = {
            "`parse-check`, 5 MB argument": "parse-check big.json --request one.json",
            "`diff --values`, 5 MB argument": "diff big.json cut.json --values",
            "`tool-probe`, 5 MB argument": f"tool-probe one.json --base-url {big}",
            "`rerun`, 5 MB argument": f"rerun failures --base-url {big}",
            "`show`, 5 MB argument": "show cut",
            "`report`, 5 MB argument": "report cut --html cut.html",
            "`tool-probe`, 500 tools": f"tool-probe tools.json --base-url {small}",
            "`tools`, 500 tools": "tools tools.json",
            "`tool-probe`, 2,000 messages": f"tool-probe long.json --base-url {small}",
            "`template render`, 2,000 messages": "template render chat.jinja long.json",
            "`show`, 50,000 runs": "show --runs many",
            "`show --limit 0`, 50,000 runs": "show --runs many --limit 0",
            "`diff`, bulk runs of 5,000": "diff bulk bulk",
        }
        return {
            work: least_cpu([*IQPROBE, *words.split()], folder=folder, rounds=3, statuses=(0, 1))[0]
            for work, words in commands.items()
        }


def commands(folder: Path) -> Iterator[Figure]:
    small, large = _command_times(folder / "small", 1), _command_times(folder / "large", 10)
    for work in small:
        yield _figure(work, small[work], large[work])
