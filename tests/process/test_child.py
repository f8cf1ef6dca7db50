"""The child process behind the template sandbox and the proxy's checks."""

import subprocess
import sys

import pytest

from iqprobe.process.child import ChildDied, ChildNotStarted, ChildProcess, ChildTimedOut

SCRIPT = """
def make_handler(start):
    seen = [start]
    return lambda code: eval(code, {"seen": seen})
"""


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "script.py").write_text(SCRIPT)
    return str(path)


@pytest.fixture
def child(script):
    running = ChildProcess(script, ["a"], python=(sys.executable, "-S"), environment={})
    yield running
    running.close()


def test_the_handler_keeps_state_and_may_print(child):
    assert child.ask("print('noise', flush=True) or seen.append(b'b')", 30) is None
    assert child.ask("seen", 30) == ["a", b"b"]


def test_the_child_needs_only_the_standard_library(child):
    assert not child.ask("[name for name in __import__('sys').modules if name.startswith(('iqprobe', 'msgspec'))]", 30)


@pytest.mark.parametrize(
    ("code", "seconds", "error"),
    [
        ("__import__('time').sleep(60)", 0.2, ChildTimedOut),
        ("__import__('os')._exit(3)", 30, ChildDied),
        ("__import__('fractions').Fraction(1, 2)", 30, ChildDied),  # an untrusted child answers with a class
    ],
)
def test_a_child_that_gives_no_plain_answer_is_closed(child, code, seconds, error):
    with pytest.raises(error):
        child.ask(code, seconds)
    with pytest.raises(error):
        child.ask("1", 30)


def test_a_child_that_cannot_start_says_why(tmp_path):
    (path := tmp_path / "script.py").write_text("import not_installed")
    with pytest.raises(ChildNotStarted, match="No module named 'not_installed'"):
        ChildProcess(str(path)).ask("1", 30)
    with pytest.raises(ChildNotStarted):
        ChildProcess(str(path), python=[str(tmp_path / "no-python")])


def test_the_calling_program_runs_once(script, tmp_path):
    (program := tmp_path / "program.py").write_text(
        f"open({str(tmp_path / 'runs.txt')!r}, 'a').write('run')\n"
        "from iqprobe.process.child import ChildProcess\n"
        f"assert ChildProcess({script!r}, [1]).ask('seen', 30) == [1]\n"
    )
    subprocess.run([sys.executable, program], check=True)
    assert (tmp_path / "runs.txt").read_text() == "run"
