"""Send a plan's tries, several at a time, and hand on their results in the plan's order."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from iqprobe.checks.judge import judge
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotStore, CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.bulk.entries import entry_of, finished_entries
from iqprobe.probes.bulk.plan import Plan, Try
from iqprobe.probes.bulk.tally import Tally
from iqprobe.probes.single import ask_with_room_to_think
from iqprobe.store.failures import FailureStore, failure_document
from iqprobe.store.files import storing, write_json
from iqprobe.store.journal import Entry, Journal
from iqprobe.store.recording import is_recording, load_recording
from iqprobe.store.runs import set_aside

# These say that the settings are wrong, if nothing has got through yet.
_HOPELESS = frozenset({"AUTH_FAILED", "WRONG_PATH", "CONNECT_FAILED", "UNKNOWN_MODEL"})
_FIRST_REFUSALS, _LATER_REFUSALS, _DISTINCT_INPUTS = 5, 20, 3
# Tries that start together come back together and queue here, which slows the run and adds to their latency. So the
# first ones start this far apart, and later ones a turn of the event loop apart.
_STAGGER = 0.001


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
        elif result.lead and result.lead.code in _HOPELESS | {"UNAVAILABLE"}:
            self.length, self.last = self.length + 1, result.lead
            self.sources.add(source)

    def is_hopeless(self, inputs: int) -> bool:
        if self.last and self.last.code in _HOPELESS and not self.answered:
            # One request alone may be refused for its own content.
            widespread = len(self.sources) >= min(inputs, _DISTINCT_INPUTS)
            if widespread and self.length >= _FIRST_REFUSALS:
                return True
        return self.length >= _LATER_REFUSALS


class Runner:
    def __init__(self, session: Session, plan: Plan, concurrency: int, failures: FailureStore | None) -> None:
        """A run that was begun before goes on. Without `failures`, nothing is archived."""
        self.session, self.plan, self.concurrency = session, plan, concurrency
        self.tally = Tally(plan.total)
        self.on_result: Callable[[Entry], None] | None = None  # in the plan's order
        self.on_progress: Callable[[Tally], None] | None = None
        self.one_strike = False  # a request that could not be tested is not sent again
        self._failures = failures
        self._archived: dict[str, str | None] = {}
        self._refusals: defaultdict[tuple[str | None, ...], _Refusals] = defaultdict(_Refusals)
        self._struck: tuple[str, Finding] | None = None
        self._in_flight, self._next, self._ramp = 0, 1, concurrency - 1
        self._landed = asyncio.Event()
        self._journal = Journal(session.run.folder)
        for offset, entry, sample in finished_entries(session.run.folder, plan.total):
            self._journal.keep(sample.number, offset)
            self.tally.add(entry)

    async def run(self) -> None:
        _allow_open_files(2 * self.concurrency + 64)
        with closing(self._journal):
            try:
                self._hand_on()
                async with asyncio.TaskGroup() as group:
                    for attempt in self.plan.tries():
                        if attempt.number not in self._journal:
                            await self._start(attempt, group)
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
            except asyncio.CancelledError:
                if self.on_result:
                    for number in filter(self._journal.__contains__, range(self._next, self.plan.total + 1)):
                        self.on_result(self._journal[number])
                raise

    async def _start(self, attempt: Try, group: asyncio.TaskGroup) -> None:
        payload = attempt.request.payload
        if isinstance(payload, CannotTest):
            await self._pass_over(attempt, payload.finding())
            return
        refusals = self._refusals[payload.protocol, self.session.endpoint.model or payload.model]
        # Refusals come back sooner than answers, so those in flight get their say before the run is given up.
        while self._in_flight and (self._in_flight >= self.concurrency or self._obstacle(attempt, refusals)):
            self._landed.clear()
            await self._landed.wait()
        folder = self.session.run.numbered(attempt.number)
        if result := self._recover(payload, folder):
            self._settle(attempt, result, sent=True)
        elif obstacle := self._obstacle(attempt, refusals):
            await self._pass_over(attempt, obstacle)
        else:
            self._in_flight += 1
            group.create_task(self._send(attempt, payload, folder, refusals))
            self._ramp -= 1
            await asyncio.sleep(_STAGGER if self._ramp >= 0 else 0)

    def _obstacle(self, attempt: Try, refusals: _Refusals) -> Finding | None:
        if not self.session.has_budget:
            return self.session.budget_spent().finding()
        if (last := refusals.last) and refusals.is_hopeless(self.plan.inputs):
            return Finding(last.code, f"not sent: {refusals.length} in a row ended with {last}", fix=last.fix)
        return self._struck[1] if self._struck and self._struck[0] == attempt.request.source else None

    async def _pass_over(self, attempt: Try, finding: Finding) -> None:
        self._settle(attempt, Result([finding]), sent=False)
        await asyncio.sleep(0)  # lets Ctrl-C and replies in

    async def _send(self, attempt: Try, payload: Payload, folder: Path, refusals: _Refusals) -> None:
        try:
            if is_recording(folder):
                set_aside(folder)
            result = await ask_with_room_to_think(self.session, payload, folder)
        except CannotStore:
            raise  # replies that can't be kept are not worth paying for
        except CannotTest as error:
            result = Result([error.finding()])
        refusals.note(result, attempt.request.source)
        if self.one_strike and result.lead and not result.tested:
            self._struck = attempt.request.source, result.lead
        self._settle(attempt, result, sent=result.run is not None)
        self._in_flight -= 1
        self._landed.set()

    def _recover(self, payload: Payload, folder: Path) -> Result | None:
        """A reply that was recorded whole just before a kill, and so is not asked for again."""
        if not folder.exists():
            return None
        try:
            exchange = load_recording(folder)
        except CannotTest:
            return None
        result = judge(exchange, self.session.rules)
        result.run = folder.as_posix()
        # A built-in request that failed may have been about to be sent again with other options.
        whole = exchange.url and exchange.request and (result.ok or (result.tested and not payload.built_in))
        return result if whole else None

    def _settle(self, attempt: Try, result: Result, *, sent: bool) -> None:
        if self._failures and result.lead and result.tested:
            result.failure = self._archive(attempt, result, result.lead.code, self._failures)
        entry = entry_of(attempt, result, sent=sent)
        is_next = attempt.number == self._next
        if sent or not is_next:
            self._journal.append(entry)
        self.tally.add(entry)
        if is_next:
            self._next += 1
            if self.on_result:
                self.on_result(entry)
            self._hand_on()
        if self.on_progress:
            self.on_progress(self.tally)

    def _hand_on(self) -> None:
        while self._next in self._journal:
            self._next += 1
            if self.on_result:
                self.on_result(self._journal[self._next - 1])

    def _archive(self, attempt: Try, result: Result, code: str, failures: FailureStore) -> str | None:
        if not self.plan.private:
            if code not in self._archived:
                failures.archive(result)
                self._archived[code] = result.failure
            return self._archived[code]
        # The name stands for the request and the code, so that no index of thousands of failures is needed.
        path = self.session.run.folder / "failures" / f"{code.lower().replace('_', '-')}-{attempt.request.key}.json"
        if not path.exists():
            with storing(path):
                path.parent.mkdir(exist_ok=True)
            write_json(path, failure_document(result))
        return path.as_posix()


def _allow_open_files(wanted: int) -> None:
    """Each try in flight holds a socket and a file, and the usual soft limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
