"""Hand the proxy's recordings to a process of their own, where no check can stall or crash the traffic."""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, Popen

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge
from iqprobe.core.errors import CannotStore
from iqprobe.core.result import Result
from iqprobe.serve import check_worker as checking
from iqprobe.serve.check_worker import Judge, unchecked

CHECK_SECONDS = 120


class _Child:
    def __init__(self, *settings: object) -> None:
        self.credentials_known = 0
        self.timed_out = False
        self._unsent: list[object] = [settings]
        self._process = Popen(
            [sys.executable, "-P", "-m", checking.__name__],
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the proxy, which still needs the last checks
        )

    def ask(self, job: object) -> Result | None:
        """None if the process died, or had to be killed."""
        jobs, results = self._process.stdin, self._process.stdout
        assert jobs and results
        timer = threading.Timer(CHECK_SECONDS, self._give_up)
        timer.start()
        try:
            jobs.write(b"".join(map(pickle.dumps, [*self._unsent, job])))
            jobs.flush()
            self._unsent.clear()
            result: Result = pickle.load(results)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            return None
        finally:
            timer.cancel()
        return result

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def _give_up(self) -> None:
        self.timed_out = True
        self._process.kill()


@dataclass(slots=True)
class Job:
    """Small, since a slow check leaves a queue of these: the bodies stay on the disk."""

    folder: str
    method: str
    path: str
    is_chat: bool
    credentials: list[tuple[str, str]]
    status: int | None = None
    seconds: float | None = None
    error: str = ""  # why it is not on the disk


class Checker:
    """Calls `report` for each job in turn, from a thread. Only a chat request has a result."""

    def __init__(
        self, failures: Path, rules: Rules, report: Callable[[Job, Result | None], None], judge: Judge = judge
    ) -> None:
        self._settings, self._report = (failures, rules, judge), report
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._credentials: list[tuple[str, str]] = []
        self._child = _Child(*self._settings)
        self._abandoned = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        """Returns once every job is reported. A second Ctrl-C abandons the rest."""
        self._jobs.put(None)
        try:
            self._thread.join()
        finally:
            self._abandoned = True
            self._child.close()

    def _work(self) -> None:
        while job := self._jobs.get():
            self._credentials += job.credentials
            result = self._result(job) if job.is_chat else None
            if self._abandoned:
                return
            if result:
                result.source = result.run = job.folder
            self._report(job, result)

    def _result(self, job: Job) -> Result:
        if job.error:
            return Result([CannotStore(job.error).finding()])
        for _ in range(2):  # the process may have died of something else, before this job
            child = self._child
            news, child.credentials_known = self._credentials[child.credentials_known :], len(self._credentials)
            if result := child.ask((job.folder, news)):
                return result
            if self._abandoned:
                break
            child.close()
            self._child = _Child(*self._settings)
            if child.timed_out:
                return unchecked(f"the checks took more than {CHECK_SECONDS} s", job.folder)
        return unchecked("the checks crashed", job.folder)
