"""A template is a stranger's code, so it runs in a child process that can be killed."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any, Self

from iqprobe.core import limits
from iqprobe.core.errors import CannotTest, OverLimit

# Not multiprocessing, which would import the calling program's __main__ again.
_START = (
    "import sys; sys.path[:] = sys.argv[4:]; sys.path.append(sys.argv[1]); import worker;"
    "worker.serve(int(sys.argv[2]), int(sys.argv[3]))"
)
_START_SECONDS = 60
# What Python and the clock need. Keys stay behind.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "TZ")


class Sandbox:
    """Serves any number of templates, one at a time. The child starts at once, and again after it was killed."""

    def __init__(self) -> None:
        self.holder: object = None  # whose templates the child has compiled
        self.seconds_left: float = limits.TEMPLATE_SECONDS
        self._child: subprocess.Popen[bytes] | None = None
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        child, self._child, self.holder = self._child, None, None
        if child and child.stdin:
            child.kill()
            child.wait()
            with contextlib.suppress(OSError):
                child.stdin.close()

    def ask(self, job: dict[str, Any]) -> dict[str, Any]:
        """The child's answer. Raises OverLimit, with what the template did as a phrase."""
        pipe = self._ready_pipe()
        began = time.monotonic()
        with contextlib.suppress(OSError):  # a dead child shows below
            pipe.write(json.dumps(job).encode() + b"\n")
            pipe.flush()
        line = self._next_line(self.seconds_left)
        self.seconds_left -= time.monotonic() - began
        if line is None:
            raise OverLimit(f"ran for more than {limits.TEMPLATE_SECONDS} seconds")
        if not line:
            raise OverLimit("exhausted the memory or the stack of the process that rendered it")
        answer: dict[str, Any] = json.loads(line)
        if "over" in answer:
            self.close()
            raise OverLimit(answer["over"])
        return answer

    def _start(self) -> None:
        bounds = (str(limits.TEMPLATE_MEMORY_BYTES), str(limits.TEMPLATE_SECONDS))
        # Where this process finds jinja2, but never the current folder, which may be a downloaded model's.
        paths = [path for path in sys.path if path and path != os.getcwd()]
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-S", "-P", "-c", _START, str(Path(__file__).parent), *bounds, *paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            )
        except OSError as error:
            raise CannotTest(f"the process that renders templates could not start: {error}") from None
        self._ready = False
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Windows can't wait on a pipe with a timeout, so a thread does the reading.
        threading.Thread(target=_read_lines, args=(self._child.stdout, self._lines), daemon=True).start()

    def _ready_pipe(self) -> IO[bytes]:
        if self._child is None:
            self._start()
        if not self._ready and not self._next_line(_START_SECONDS):
            raise CannotTest(f"the process that renders templates could not start: does {sys.executable} have jinja2?")
        self._ready = True
        assert self._child and self._child.stdin
        return self._child.stdin

    def _next_line(self, seconds: float) -> bytes | None:
        """Empty if the child died, and None if time ran out. Either way it is gone afterwards."""
        line = None
        try:
            with contextlib.suppress(queue.Empty):
                line = self._lines.get(timeout=max(seconds, 0))
        finally:
            if not line:
                self.close()
        return line


def _read_lines(pipe: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with pipe:
        for line in pipe:
            if line.endswith(b"\n"):
                lines.put(line)
    lines.put(b"")
