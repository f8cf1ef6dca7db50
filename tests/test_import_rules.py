"""The rules of docs/architecture.md."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from iqprobe.servers.known import SERVERS

PACKAGE = Path(__file__).parents[1] / "iqprobe"
ROWS = [
    ["core"], ["schemas"], ["wire"], ["dialects"], ["servers", "agents"], ["checks"], ["differ"],
    ["prompts", "process"], ["store"], ["inputs"], ["client"], ["templates"], ["api"], ["probes"], ["serve"],
    ["report"], ["cli"],
]  # fmt: skip
RANK = {part: rank for rank, row in enumerate(ROWS) for part in row}
ONLY_IN = {
    "httpcore": ("client/recorder.py", "client/connections.py"),
    "typer": ("cli/",),
    "rich": ("report/terminal/", "report/excerpt.py", "cli/"),
    "gc": ("cli/",),
    "subprocess": ("process/",),
}
IO_MODULES = {"os", "pathlib", "socket", "subprocess", "asyncio", "shutil", "tempfile", "urllib.request", "http"}
MODULES = [path.relative_to(PACKAGE).as_posix() for path in PACKAGE.glob("*/**/*.py")] + ["api.py"]


def tree(module):
    return ast.parse((PACKAGE / module).read_bytes())


def imports(module):
    for node in ast.walk(tree(module)):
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
        does_io = RANK[part] <= RANK["differ"] and (top in IO_MODULES or name.startswith("urllib.request"))
        judges = part == "report" and name.startswith(("iqprobe.checks.judge", "iqprobe.inputs"))
        if upwards or misplaced or does_io or judges:
            yield f"{module} imports {name}"


def test_each_part_imports_only_what_it_may():
    assert len(MODULES) > 50
    assert [breach for module in MODULES for breach in breaches(module)] == []


def test_no_modules_import_each_other():
    def files(name):
        path = name.removeprefix("iqprobe.").replace(".", "/")
        return {f"{path}.py", f"{path.rpartition('/')[0]}.py"} if name.startswith("iqprobe.") else set()

    graph = {module: {file for name in imports(module) for file in files(name)} & set(MODULES) for module in MODULES}
    assert sum(map(len, graph.values())) > len(MODULES)
    TopologicalSorter(graph).prepare()  # raises CycleError


def test_only_its_own_module_compares_with_a_servers_name():
    names = SERVERS.keys() - {"gemini", "ollama"}  # these two are protocols as well
    branching = {
        module
        for module in MODULES
        if not module.startswith("servers/")
        for node in ast.walk(tree(module))
        if isinstance(node, ast.Compare)
        for inner in ast.walk(node)
        if isinstance(inner, ast.Constant) and inner.value in names
    }
    assert branching == set()


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "import iqprobe; iqprobe.check(b'{}'); iqprobe.parse_text('a'); iqprobe.diff(b'', b'')",
            "typer httpcore rich",
        ),
        ("import iqprobe.cli.root, iqprobe.cli.parse_check", "httpcore asyncio jinja2 starlette jsonschema_rs"),
        ("import iqprobe", "iqprobe.api iqprobe.core"),
        ("import iqprobe.cli.parse_check", "iqprobe.checks.rejections iqprobe.checks.conversation iqprobe.differ"),
        ("import iqprobe.cli.ping, iqprobe.cli.tool_probe", "iqprobe.probes.doctor iqprobe.templates jinja2"),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(code, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert set(absent.split()).isdisjoint(loaded.split())
