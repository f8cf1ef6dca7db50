"""Send stored failures again, and say whether they are fixed."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from iqprobe.checks.judge import judge
from iqprobe.client.session import Session
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Expect
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.inputs.find import Input, path_of
from iqprobe.inputs.payload import Payload, stored_payload
from iqprobe.probes.bulk.plan import Plan, Request, plan_requests
from iqprobe.store.failures import Failure, load_failure
from iqprobe.store.journal import Entry
from iqprobe.store.masking import mask_url
from iqprobe.store.recording import load_recording
from iqprobe.wire.protocols import CHAT, PROTOCOLS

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
    asked = PROTOCOLS.get(failure.exchange.protocol or "", CHAT).asked(failure.exchange.request)
    if not asked.tools or asked.choice == "none":
        return None
    asks_anew = bool(asked.turns) and asked.turns[-1].role == "user"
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


def plan_replays(replays: Iterable[Replay | Result], repeat: int) -> Plan:
    def read(replay: Replay | Result) -> Payload:
        if isinstance(replay, Result):
            raise BadInput(replay.findings[0].message, replay.findings[0].fix)
        return replay.payload

    return plan_requests([Request(source_of(replay), partial(read, replay)) for replay in replays], repeat)


def source_of(replay: Replay | Result) -> str:
    return replay.failure.path.as_posix() if isinstance(replay, Replay) else replay.source or ""


class Verdicts:
    """Gathers each file's tries, as a bulk run hands them on, into the one result for that file."""

    def __init__(self, replays: list[Replay | Result], repeat: int, session: Session) -> None:
        self._replays, self._repeat, self._session = replays, repeat, session
        self._position = 0
        self._tries: list[Result] = []

    def add(self, entry: Entry) -> Result | None:
        position = (entry["number"] - 1) // self._repeat
        if position != self._position:  # after Ctrl-C, a file may lack some of its tries
            self._position, self._tries = position, []
        findings = [Finding(f["code"], f["message"], level=f["level"], fix=f["fix"]) for f in entry["findings"]]
        self._tries.append(Result(findings, run=entry["run"]))
        if len(self._tries) < self._repeat:
            return None
        replay = self._replays[position]
        if isinstance(replay, Result):
            return replay
        return conclude(replay, self._tries, str(self._session.run), self._with_evidence)

    def _with_evidence(self, outline: Result) -> Result:
        """Only the try that decides is shown, so only its recording is read back."""
        try:
            result = judge(load_recording(Path(outline.run)), self._session.rules) if outline.run else outline
        except CannotTest:
            return outline
        if not outline.tested or result.exit_status != outline.exit_status:
            result.findings = outline.findings
        return result


def conclude(replay: Replay, tries: list[Result], run: str, in_full: Callable[[Result], Result]) -> Result:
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
    result, failure = in_full((same or failed or untested or tries)[0]), replay.failure
    result.source = result.failure = failure.path.as_posix()
    result.run = run
    result.extra |= {"verdict": verdict, "edited": failure.edited, "was": failure.code, "tries": outcomes}
    return result
