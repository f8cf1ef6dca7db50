"""Send a plan's tries, several at a time, and deliver their results in the plan's order."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from iqprobe.core.errors import CannotStore, CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.bulk.handler import TryHandler
from iqprobe.probes.bulk.job import Job
from iqprobe.probes.bulk.plan import Plan, Try
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Tally
from iqprobe.store.journal import Entry, Journal
from iqprobe.store.recording import is_recording
from iqprobe.store.runs import set_aside

# These say that the settings are wrong, if nothing has got through yet.
_WRONG_SETTINGS = frozenset({"AUTH_FAILED", "WRONG_PATH", "CONNECT_FAILED", "UNKNOWN_MODEL"})
_FIRST_REFUSALS, _LATER_REFUSALS, _DISTINCT_INPUTS = 5, 20, 3
# Tries that start together come back together and queue here, which slows the run and adds to their latency. So the
# first ones start this far apart, and later ones a turn of the event loop apart.
_STAGGER = 0.001
_FILES_PER_TRY, _OTHER_FILES = 2, 64


@dataclass(slots=True)
class _Refusals:
    """The unbroken series of tries that one model's endpoint did not answer."""

    answered: bool = False
    length: int = 0
    sources: set[str] = field(default_factory=set)
    last: Finding | None = None

    def note(self, result: Result, source: str) -> None:
        if result.tested:
            self.answered, self.length, self.sources = True, 0, set()
        elif result.lead and result.lead.code in _WRONG_SETTINGS | {"UNAVAILABLE"}:
            self.length, self.last = self.length + 1, result.lead
            self.sources.add(source)

    def is_hopeless(self, inputs: int) -> bool:
        if self.last and self.last.code in _WRONG_SETTINGS and not self.answered:
            # One request alone may be refused for its own content.
            widespread = len(self.sources) >= min(inputs, _DISTINCT_INPUTS)
            if widespread and self.length >= _FIRST_REFUSALS:
                return True
        return self.length >= _LATER_REFUSALS


class Runner:
    def __init__(self, handler: TryHandler, plan: Plan, job: Job) -> None:
        """If the session's run was begun before, it goes on from where it stopped."""
        self.session, self.concurrency = handler.session, job.concurrency or 1
        self.tally = Tally(plan.total)
        self.on_entry: Callable[[Entry], None] | None = None  # in the plan's order
        self.on_progress: Callable[[Tally], None] | None = None
        self._handler, self._plan, self._gate = handler, plan, job.gate
        self._refusals: defaultdict[tuple[str | None, ...], _Refusals] = defaultdict(_Refusals)
        self._in_flight = self._started = 0
        self._next = 1  # the number of the first try that `on_entry` has not had
        self._skipped: set[int] = set()
        self._slot_freed = asyncio.Event()
        self._journal = Journal(self.session.run.folder)
        for entry in self._journal.load(plan.total):
            self.tally.add(entry)
        if self.session.run.about.get("finished"):
            self.session.run.note(finished=False)

    async def run(self) -> None:
        _allow_open_files(_FILES_PER_TRY * self.concurrency + _OTHER_FILES)
        with closing(self._journal):
            try:
                self._deliver_ready()
                async with asyncio.TaskGroup() as group:
                    for attempt in self._plan.tries():
                        if attempt.number in self._journal:
                            self._handler.on_resumed(attempt, self._journal[attempt.number])
                        else:
                            await self._start(attempt, group)
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
            except asyncio.CancelledError:
                for number in range(self._next, self._plan.total + 1):
                    self._deliver_from_journal(number)
                raise

    def finish(self, *, interrupted: bool) -> BulkSummary:
        tally, run = self.tally, self.session.run
        self._handler.on_end(tally)
        summary = BulkSummary(tally, self._gate, str(run), self.session.requests, interrupted, self._handler.unproven)
        if not interrupted:
            run.finish(self._handler.describe(summary), summary=tally.to_dict())
        return summary

    async def _start(self, attempt: Try, group: asyncio.TaskGroup) -> None:
        payload = attempt.request.payload
        if isinstance(payload, CannotTest):
            await self._leave_untested(attempt, payload.finding())
            return
        refusals = self._refusals[payload.protocol, self.session.endpoint.model or payload.model]
        # Refusals come back sooner than answers, so the run is given up only when those in flight are back too.
        while self._in_flight and (self._in_flight >= self.concurrency or self._obstacle(attempt, refusals)):
            self._slot_freed.clear()
            await self._slot_freed.wait()
        folder = self.session.run.numbered(attempt.number)
        if folder.exists() and (result := self._handler.recover(payload, folder)):
            self._record(attempt, result, sent=True)
        elif not self._handler.is_needed(attempt):
            self._skip(attempt)
        elif obstacle := self._obstacle(attempt, refusals):
            await self._leave_untested(attempt, obstacle)
        else:
            self._in_flight += 1
            self._started += 1
            group.create_task(self._send(attempt, payload, folder, refusals))
            await asyncio.sleep(_STAGGER if self._started < self.concurrency else 0)

    def _obstacle(self, attempt: Try, refusals: _Refusals) -> Finding | None:
        if not self.session.has_budget:
            return self.session.budget_spent().finding()
        if (last := refusals.last) and refusals.is_hopeless(self._plan.inputs):
            return Finding(last.code, f"not sent: {refusals.length} in a row ended with {last}", fix=last.fix)
        return self._handler.obstacle(attempt)

    async def _leave_untested(self, attempt: Try, reason: Finding) -> None:
        self._record(attempt, Result([reason]), sent=False)
        await asyncio.sleep(0)  # lets Ctrl-C and replies in

    def _skip(self, attempt: Try) -> None:
        self.tally.requests -= 1
        self._skipped.add(attempt.number)
        self._handler.on_skipped(attempt)
        self._deliver_ready()

    async def _send(self, attempt: Try, payload: Payload, folder: Path, refusals: _Refusals) -> None:
        try:
            if is_recording(folder):
                set_aside(folder)
            result = await self._handler.send(payload, folder)
        except CannotStore:
            raise  # replies that can't be kept are not worth paying for
        except CannotTest as error:
            result = Result([error.finding()])
        refusals.note(result, attempt.request.source)
        self._record(attempt, result, sent=result.run is not None)
        self._in_flight -= 1
        self._slot_freed.set()

    def _record(self, attempt: Try, result: Result, *, sent: bool) -> None:
        self._handler.on_result(attempt, result, self.tally)
        entry = self._handler.entry(attempt, result, sent=sent)
        is_next = attempt.number == self._next
        if sent or not is_next:  # an entry waits for its turn on disk, so that memory stays flat
            self._journal.append(entry)
        self.tally.add(entry)
        if is_next:
            self._next += 1
            if self.on_entry:
                self.on_entry(entry)
            self._deliver_ready()
        if self.on_progress:
            self.on_progress(self.tally)

    def _deliver_ready(self) -> None:
        while self._next in self._journal or self._next in self._skipped:
            self._skipped.discard(self._next)
            self._next += 1
            self._deliver_from_journal(self._next - 1)

    def _deliver_from_journal(self, number: int) -> None:
        if self.on_entry and number in self._journal:
            self.on_entry(self._journal[number])


def _allow_open_files(wanted: int) -> None:
    """Each try in flight holds a socket and a file, and the usual soft limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
