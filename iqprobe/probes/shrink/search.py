"""Search for the smallest request that still shows a stored fault."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from iqprobe.client.session import BudgetSpent, Session
from iqprobe.core.errors import BadInput, CannotTest, Interrupted
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import encode_json
from iqprobe.core.paths import as_list
from iqprobe.core.result import Result
from iqprobe.probes.replay import Replay, tries_to_see
from iqprobe.probes.shrink.cuts import Cuts, Cutter, Request, Unit
from iqprobe.schemas.tools import read_tools
from iqprobe.store.failures import FailureStore, Seen, checksum, failure_document, write_failure
from iqprobe.wire.protocols import CHAT, PROTOCOLS

Stopped = Literal["smallest", "budget", "interrupted", "endpoint"]

_SAMPLES = 3  # sends of one request, to see whether its fault comes every time
_MOST_TRIES = 12
_CONFIDENCE = 0.8  # how often a cut that keeps a flaky fault is accepted
# Shares of the budget: to measure the fault's rate, to see the fault at all, and to check the result.
_SAMPLING_SHARE, _REPRODUCING_SHARE, _CHECKING_SHARE = 1 / 10, 1 / 3, 1 / 5
_UNTESTED_IN_A_ROW = 3
_CHECK_AFTER_INTERRUPT_SECONDS = 5


class Size(NamedTuple):
    messages: int
    tools: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Shrunk:
    """The outcome of `shrink`."""

    source: Path
    failure: Path  # the new file
    code: str
    before: Size
    after: Size
    requests: int
    stopped: Stopped
    verified: bool  # the smallest request showed the fault a second time
    flaky: bool
    run: str

    @property
    def findings(self) -> list[Finding]:
        return []

    @property
    def exit_status(self) -> int:
        return 0  # the fault was known, and the work of shrinking it is done

    def to_dict(self) -> dict[str, Any]:
        paths = {"source": self.source.as_posix(), "failure": self.failure.as_posix()}
        return asdict(self) | paths | {"before": self.before._asdict(), "after": self.after._asdict()}


class _EndpointLost(CannotTest):
    def __init__(self, result: Result) -> None:
        super().__init__(result.errors[0].message, result.errors[0].fix)
        self.code = result.errors[0].code


class Shrinker:
    """`best` is always a request that has shown the fault, so the search can stop at any moment."""

    def __init__(self, session: Session, replay: Replay, budget: int, progress: Callable[[str], None]) -> None:
        self._session, self._replay, self._budget, self._progress = session, replay, budget, progress
        session.rules = replay.failure.rules(session.rules)
        self._protocol = PROTOCOLS.get(replay.failure.exchange.protocol or "", CHAT)
        self.fault = replay.fault
        self.best: Request = replay.payload.request
        self.before = self.size
        self.shown: Result | None = None  # the reply to `best`
        self.stopped: Stopped = "interrupted"
        self.verified = False
        self.tries = 1
        self._hits = self._sends = self._untested = 0
        self._rejected: set[str] = set()
        self._last: Result | None = None

    @property
    def size(self) -> Size:
        view = self._protocol.asked(self.best)
        messages = len(as_list(self.best.get(self._protocol.prompt_key))) or 1
        return Size(messages, len(list(read_tools(view.tools))), len(encode_json(self.best)))

    async def run(self) -> None:
        try:
            await self._reproduce()
            self.stopped = await self._search_within_budget()
        except _EndpointLost:
            if self.shown is None:
                raise
            self.stopped = "endpoint"
        except asyncio.CancelledError:
            self._session.max_requests = self._budget
            with suppress(TimeoutError, CannotTest):
                async with asyncio.timeout(_CHECK_AFTER_INTERRUPT_SECONDS):
                    self.verified = self.shown is not None and await self._shows(self.best)

    def save(self) -> Shrunk:
        """Write the smallest request as a new failure file, beside the original."""
        if self.shown is None or self.fault.code is None:
            raise Interrupted("it was stopped before the fault had shown once", "Run it again.")
        code, original = self.fault.code, self._replay.failure.path
        if conclusion := self.fault.conclusion(self.shown):
            self.shown.findings += self._session.finish([conclusion])
        self.shown.findings.sort(key=lambda finding: finding.code != code)
        seen = Seen(self._hits, self._sends) if 0 < self._hits < self._sends else self._replay.failure.seen
        path = FailureStore(original.parent).free_path(f"{original.stem.removesuffix('-shrunk')}-shrunk")
        write_failure(path, failure_document(self.shown, seen) | {"shrunk_from": original.name})
        shrunk = Shrunk(
            source=original,
            failure=path,
            code=code,
            before=self.before,
            after=self.size,
            requests=self._session.requests,
            stopped=self.stopped,
            verified=self.verified,
            flaky=self.tries > 1,
            run=str(self._session.run),
        )
        self._session.run.finish(f"shrunk {code}", report=shrunk.to_dict())
        return shrunk

    async def _reproduce(self) -> None:
        with suppress(BudgetSpent):
            least = min(_SAMPLES, int(self._budget * _SAMPLING_SHARE) + 1)
            await self._sample(least, most=max(int(self._budget * _REPRODUCING_SHARE), 1))
        if self.shown is not None:
            return
        if self._last and not self._last.tested:
            raise _EndpointLost(self._last)
        code = self._replay.failure.code or "the fault"
        now = f"; the last gave {self._last.lead}" if self._last and self._last.lead else ""
        raise BadInput(
            f"{code} did not show again in {self._session.requests} requests{now}",
            "`iqprobe rerun` says whether it is fixed. For a rare fault, raise --max-requests.",
        )

    async def _search_within_budget(self) -> Stopped:
        """Until a whole round cuts nothing, and the result shows the fault as often as the search assumed."""
        cutter = self._cutter()
        try:
            while True:
                tries = self.tries
                self._session.max_requests = self._budget - self._requests_kept_for_checking()
                while await self._round(cutter):
                    pass
                self._session.max_requests = self._budget
                await self._sample(_SAMPLES, 3 * _MOST_TRIES)
                if self.tries <= tries:
                    return "smallest"
                self._rejected.clear()
        except BudgetSpent:
            self._session.max_requests = self._budget
            with suppress(BudgetSpent):
                await self._sample(1, self._budget)
            return "budget"

    def _requests_kept_for_checking(self) -> int:
        """A result may need more tries than a cut gets, but most of the budget must go to the search."""
        return min(2 * self.tries - 1, int(self._budget * _CHECKING_SHARE) + 1)

    def _cutter(self) -> Cutter:
        assert self.shown
        from_model = self.shown.reply.has_message
        return Cutter(
            self._protocol,
            needed_tools=self.fault.needed_tools(self.shown, self._protocol.asked(self.best)),
            message_words=self.fault.message_words,
            keep_question=self.fault.depends_on_the_question,
            keep_a_tool=from_model and (self.shown.kind == "tool_calls" or self.fault.is_about_calls),
            keep_sampling=from_model,
        )

    async def _sample(self, least: int, most: int) -> None:
        """Send the best request until it shows the fault, and learn how many tries a cut deserves."""
        hits = 0
        for sent in range(1, most + 1):
            hit = await self._shows(self.best)
            hits += hit
            if self._last and self._last.tested:
                self._hits, self._sends = self._hits + hit, self._sends + 1
            self.verified = hits > 0
            if hits and sent >= least:
                break
        if 0 < self._hits < self._sends:
            self.tries = min(max(tries_to_see(self._hits / self._sends, _CONFIDENCE), 2), _MOST_TRIES)
            self._progress(f"the fault showed in {self._hits} of {self._sends} tries, so a cut gets {self.tries}")

    async def _round(self, cutter: Cutter) -> bool:
        start = self.best
        for cuts in cutter.passes(lambda: self.best):
            await self._cut(cuts, cutter)
        return self.best is not start

    async def _cut(self, cuts: Cuts, cutter: Cutter) -> None:
        """Try to remove a chunk, else each half of it. The largest go first, in case the budget ends."""
        removed: list[Unit] = []
        likely = set(cuts.likely_needed)
        chunks = deque([[unit for unit in cuts.units if unit not in likely], list(cuts.likely_needed)])
        while chunks:
            if not (chunk := chunks.popleft()):
                continue
            if await self._accepts(cuts.apply(removed + chunk), cutter):
                removed += chunk
                self._progress(f"cut {cuts.what}")
            elif len(chunk) > 1:
                chunks += chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]

    async def _accepts(self, request: Request, cutter: Cutter) -> bool:
        if (
            request == self.best
            or not cutter.allows(request, self.best)
            or (key := checksum(request)) in self._rejected
        ):
            return False
        for _ in range(self.tries):
            if await self._shows(request):
                self.verified = False
                return True
        self._rejected.add(key)
        return False

    async def _shows(self, request: Request) -> bool:
        if not self._session.has_budget:
            raise BudgetSpent("the budget is spent")
        result = await self._session.ask(
            replace(self._replay.payload, request=request), self._session.run.next_folder()
        )
        self._last = result
        self._untested = 0 if result.tested else self._untested + 1
        if self._untested >= _UNTESTED_IN_A_ROW or (self._untested and self.shown is None and not self._sends):
            if request is self.best:
                raise _EndpointLost(result)
            await self._shows(self.best)  # is it the cut, or the endpoint?
            return False
        if not self.fault.shows_in(result):
            return False
        self.fault = self.fault.narrowed_to(result)
        self.best, self.shown = request, result
        return True
