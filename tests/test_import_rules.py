"""The rules of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "iqprobe"
ROWS = [
    ["core"], ["schemas"], ["wire"], ["dialects"], ["servers", "agents"], ["checks"], ["differ"], ["prompts"],
    ["store"], ["inputs"], ["client"], ["templates"], ["api"], ["probes"], ["serve"], ["report"], ["cli"],
]  # fmt: skip
RANK = {part: rank for rank, row in enumerate(ROWS) for part in row}
ONLY_IN = {"httpx": ("client/recorder.py",), "typer": ("cli/",), "rich": ("report/", "cli/")}
IO_MODULES = {"os", "pathlib", "socket", "subprocess", "asyncio", "shutil", "tempfile", "urllib.request", "http"}
MODULES = [path.relative_to(PACKAGE).as_posix() for path in PACKAGE.glob("*/**/*.py")] + ["api.py"]


def imports(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def breaches(module):
    part = module.partition("/")[0].removesuffix(".py")
    for name in imports(module):
        top, _, rest = name.partition(".")
        other = rest.partition(".")[0]
        upwards = top == "iqprobe" and other not in (part, "__version__") and RANK.get(other, 99) >= RANK[part]
        misplaced = top in ONLY_IN and not module.startswith(ONLY_IN[top])
        does_io = RANK[part] <= RANK["checks"] and (top in IO_MODULES or name.startswith("urllib.request"))
        if upwards or misplaced or does_io:
            yield f"{module} imports {name}"


def test_each_part_imports_only_what_it_may():
    assert len(MODULES) > 50
    assert [breach for module in MODULES for breach in breaches(module)] == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import iqprobe; iqprobe.check(b'{}'); iqprobe.parse_text('a'); iqprobe.diff(b'', b'')", "typer httpx rich"),
        ("import iqprobe.cli.app, iqprobe.cli.parse_check", "httpx asyncio jinja2 starlette jsonschema_rs"),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(code, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert set(absent.split()).isdisjoint(loaded.split())
