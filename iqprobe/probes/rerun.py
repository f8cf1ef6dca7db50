"""Send stored failures again, and say whether they are fixed."""

import shlex
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from iqprobe.checks.judge import judge
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Expect
from iqprobe.core.paths import as_list, dig
from iqprobe.core.result import Result
from iqprobe.probes.payload import Payload, stored_payload
from iqprobe.probes.session import Session
from iqprobe.record.failures import Failure, load_failure
from iqprobe.record.inputs import Input, path_of
from iqprobe.record.masking import mask_url

Verdict = Literal["fixed", "reproduced", "changed", "flaky", "untested"]
CLEAN_TRIES = 3


@dataclass(slots=True)
class Replay:
    failure: Failure
    payload: Payload
    codes: set[str]  # any of these means the same fault

    @classmethod
    def of(cls, failure: Failure) -> "Replay":
        payload, original = stored_payload(failure.exchange, failure.path), judge(failure.exchange)
        payload.expect = payload.expect or _implied_expectation(failure, original)
        return cls(failure, payload, {failure.code} if failure.code else {found.code for found in original.errors})

    def same_fault(self, result: Result) -> bool:
        return result.exit_status == 1 and (not self.codes or any(found.code in self.codes for found in result.errors))


def _implied_expectation(failure: Failure, original: Result) -> Expect | None:
    """A broken call is not mended by a reply that makes no call."""
    request = failure.exchange.request
    if not request.get("tools") or request.get("tool_choice") == "none":
        return None
    asks_anew = dig(as_list(request.get("messages")), -1, "role") == "user"
    return "call" if original.kind == "tool_calls" or (failure.hand_typed and asks_anew) else None


def load_replays(inputs: Iterable[Input]) -> Iterator[Replay | Result]:
    """A file that can't be replayed gives its untested result at once."""
    for found in inputs:
        try:
            yield Replay.of(load_failure(path_of(found)))
        except CannotTest as error:
            yield Result([error.finding()], source=found.source, extra={"verdict": "untested"})


def not_rerun(replay: Replay, error: CannotTest, suggest_url: bool = False) -> Result:
    finding, failure = error.finding(), replay.failure
    if suggest_url and failure.exchange.url:
        # Only ever suggested: the file may be a stranger's.
        words = ["iqprobe", "rerun", failure.path.as_posix(), "--base-url", mask_url(failure.exchange.url)]
        finding.fix = f"If you trust the URL that it was recorded at, run: {shlex.join(words)}"
    return Result([finding], source=failure.path.as_posix(), extra={"verdict": "untested"})


async def rerun_all(session: Session, replays: Iterable[Replay | Result], repeat: int) -> AsyncIterator[Result]:
    for replay in replays:
        yield await _rerun(session, replay, repeat) if isinstance(replay, Replay) else replay


async def _rerun(session: Session, replay: Replay, repeat: int) -> Result:
    tries: list[Result] = []
    while len(tries) < repeat and (not tries or tries[-1].tested):
        try:
            tries.append(await session.ask(replay.payload, session.run.next_folder()))
        except CannotTest as error:
            tries.append(Result([error.finding()]))
    return conclude(replay, tries, str(session.run))


def conclude(replay: Replay, tries: list[Result], run: str) -> Result:
    """The try that decides the verdict, with the verdict and every try's outcome on it."""
    failed = [result for result in tries if result.exit_status == 1]
    same = [result for result in failed if replay.same_fault(result)]
    untested = [result for result in tries if not result.tested]
    verdict: Verdict
    if failed:
        verdict = "flaky" if any(result.ok for result in tries) else "reproduced" if same else "changed"
    else:
        verdict = "untested" if untested else "fixed"
    outcomes = [{"run": r.run, "ok": r.ok, "tested": r.tested, "code": r.lead and r.lead.code} for r in tries]
    result, failure = (same or failed or untested or tries)[0], replay.failure
    result.source = result.failure = failure.path.as_posix()
    result.run = run
    result.extra |= {"verdict": verdict, "edited": failure.edited, "was": failure.code, "tries": outcomes}
    return result
