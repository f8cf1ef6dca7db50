"""A template is a stranger's code, so it runs in a child process that can be killed."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Self

from iqprobe.core import limits
from iqprobe.core.errors import CannotTest, OverLimit
from iqprobe.process.child import ChildDied, ChildNotStarted, ChildProcess, ChildTimedOut

_WORKER = str(Path(__file__).with_name("worker.py"))
# What Python and the clock need. No key is passed on.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "TZ")


class Sandbox:
    """Serves any number of templates, one at a time. The child starts at once, and again after it was killed."""

    def __init__(self) -> None:
        self.holder: object = None  # whose templates the child has compiled
        self.seconds_left: float = limits.TEMPLATE_SECONDS
        self._child: ChildProcess | None = _start_child()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        child, self._child, self.holder = self._child, None, None
        if child:
            child.close()

    def ask(self, job: dict[str, Any]) -> dict[str, Any]:
        """The child's answer. Raises OverLimit, with what the template did as a phrase."""
        try:
            return self._ask(json.dumps(job))
        except BaseException:
            self.close()
            raise

    def _ask(self, job: str) -> dict[str, Any]:
        child = self._child = self._child or _start_child()
        try:
            child.wait_until_ready()
        except ChildNotStarted as error:
            raise _not_started(error) from None
        began = time.monotonic()
        try:
            answer: dict[str, Any] = child.ask(job, max(self.seconds_left, 0))
        except ChildTimedOut:
            raise OverLimit(f"ran for more than {limits.TEMPLATE_SECONDS} seconds") from None
        except ChildDied:
            raise OverLimit("exhausted the memory or the stack of the process that rendered it") from None
        finally:
            self.seconds_left -= time.monotonic() - began
        if "over" in answer:
            raise OverLimit(answer["over"])
        return answer


def _start_child() -> ChildProcess:
    try:
        return ChildProcess(
            _WORKER,
            [limits.TEMPLATE_MEMORY_BYTES],
            python=(sys.executable, "-S"),  # it starts faster without `site`
            # Where this process finds jinja2, but never the current folder, which may be a downloaded model's.
            import_paths=[path for path in sys.path if path and path != os.getcwd()],
            environment={name: os.environ[name] for name in _INHERITED if name in os.environ},
        )
    except ChildNotStarted as error:
        raise _not_started(error) from None


def _not_started(error: ChildNotStarted) -> CannotTest:
    return CannotTest(f"the process that renders templates could not start: {error}")
