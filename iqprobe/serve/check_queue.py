"""Hand the proxy's exchanges to a child process, where no check can stall or crash the traffic."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core import limits
from iqprobe.core.errors import CannotStore
from iqprobe.core.result import Result
from iqprobe.process.child import ChildError, ChildProcess, ChildTimedOut
from iqprobe.serve import check_worker
from iqprobe.serve.check_worker import Judge
from iqprobe.serve.job import Job
from iqprobe.serve.outcomes import ProxiedExchange
from iqprobe.store.masking import protecting
from iqprobe.store.verdicts import append_verdict

CHECK_SECONDS = 120
# Of exchanges that wait for the checks. Past it, new ones are only recorded.
_BACKLOG_BYTES = 4 * limits.BODY_BYTES

Report = Callable[[ProxiedExchange], None]


class CheckQueue:
    """Calls `report` for each job in turn, from a thread, with the job's secrets masked."""

    def __init__(self, failures: Path, rules: Rules, report: Report, judge: Judge) -> None:
        self._failures, self._rules, self._report, self._judge = failures, rules, report, judge
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._bytes_submitted = self._bytes_done = 0  # each is changed by one thread only
        self._conversations = 0
        self._child: ChildProcess | None = self._start_child()
        self._abandoned = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        if self._bytes_submitted - self._bytes_done > _BACKLOG_BYTES:
            job.unchecked = job.unchecked or job.check_failed("the checks can't keep up with the traffic")
        if job.unchecked or not job.is_chat:
            job.drop_bodies()
        self._bytes_submitted += job.size
        self._jobs.put(job)

    def close(self) -> None:
        """Returns once every job is reported. A second Ctrl-C abandons the rest."""
        self._jobs.put(None)
        try:
            self._thread.join()
        finally:
            self._abandoned = True
            if child := self._child:
                child.close()

    def _start_child(self) -> ChildProcess:
        arguments = (self._failures, self._rules, self._judge, self._conversations)
        return ChildProcess(check_worker.__file__, arguments, import_paths=sys.path, trusted=True)

    def _work(self) -> None:
        while job := self._jobs.get():
            result = self._check(job) if job.is_chat else None
            if self._abandoned:
                return
            self._bytes_done += job.size
            if result:
                result.source = result.run = job.folder
                result.findings = finish(result.findings, self._rules)  # for those that the judge did not make
                self._conversations = max(self._conversations, result.conversation or 0)
            status, seconds = job.exchange.status, job.exchange.seconds or 0
            with protecting(job.secrets):
                if result:
                    with suppress(CannotStore):  # without it, the stored bytes are judged again
                        append_verdict(Path(job.folder), result)
                self._report(ProxiedExchange(job.folder, job.method, job.path, status, seconds, result))

    def _check(self, job: Job) -> Result:
        if job.unchecked:
            return Result([job.unchecked])
        for _ in range(2):  # the child may have died of something else, before this job
            try:
                self._child = self._child or self._start_child()
                result: Result = self._child.ask(job, CHECK_SECONDS)
                return result
            except ChildError as error:
                self._child = None
                if isinstance(error, ChildTimedOut):
                    return Result([job.check_failed(f"the checks took more than {CHECK_SECONDS} s")])
                if self._abandoned:
                    break
        return Result([job.check_failed("the checks crashed")])
