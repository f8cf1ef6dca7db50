"""What the tries of one failure file prove."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from iqprobe.core.ci_case import CiCase
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.replay import Replay, tries_to_see
from iqprobe.store.failures import Seen

Verdict = Literal["fixed", "reproduced", "changed", "flaky", "untested", "empty"]
# From the try that best shows a verdict, to the one that shows least.
Kind = Literal["same_fault", "other_fault", "untested", "passed"]
_KINDS: tuple[Kind, ...] = ("same_fault", "other_fault", "untested", "passed")

CONFIDENCE = 0.95
LEAST_TRIES, MOST_TRIES = 3, 100  # of one failure, unless --repeat says otherwise


class TryRecord(NamedTuple):
    number: int
    kind: Kind
    run: str | None
    code: str | None

    @property
    def failed(self) -> bool:
        return self.kind in ("same_fault", "other_fault")

    def to_dict(self) -> dict[str, Any]:
        return {"run": self.run, "ok": self.kind == "passed", "tested": self.kind != "untested", "code": self.code}


@dataclass(frozen=True, slots=True)
class RerunResult:
    """The verdict on one failure file."""

    verdict: Verdict
    result: Result  # the try that best shows the verdict
    tries: list[TryRecord] = field(default_factory=list)
    was: str | None = None  # the archived code
    edited: bool = False
    seen: Seen | None = None
    tries_needed: int | None = None  # that must pass, to rule out the rate at which the fault was seen

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings

    @property
    def exit_status(self) -> int:
        return self.result.exit_status

    @property
    def failed(self) -> int:
        return sum(record.failed for record in self.tries)

    @property
    def passed(self) -> int:
        return sum(record.kind == "passed" for record in self.tries)

    @property
    def rate_ruled_out(self) -> float | None:
        """A fault this common, or more so, would very likely have shown in the tries that passed."""
        if self.failed or not self.passed:
            return None
        return float(1 - (1 - CONFIDENCE) ** (1 / self.passed))

    def to_dict(self) -> dict[str, Any]:
        document = self.result.to_dict() | {
            "verdict": self.verdict,
            "edited": self.edited,
            "was": self.was,
            "tries": [record.to_dict() for record in self.tries],
            "seen": asdict(self.seen) if self.seen else None,
            "tries_needed": self.tries_needed,
            "rate_ruled_out": self.rate_ruled_out,
        }
        if self.verdict == "empty":
            document["tested"] = False
        return document

    def ci_cases(self) -> list[CiCase]:
        seconds = self.result.exchange.seconds if self.result.exchange else None
        name, skipped = self.result.source or "", self.verdict == "empty"
        return [CiCase("iqprobe.rerun", name, self.findings, self.verdict, seconds, skipped)]


def tries_needed(replay: Replay) -> int:
    """A file that does not say how often its fault was seen is taken to fail every time."""
    seen = replay.failure.seen
    return tries_to_see(seen.failed / seen.tries, CONFIDENCE) if seen else 1


def default_tries(replay: Replay) -> int:
    return min(max(tries_needed(replay), LEAST_TRIES), MOST_TRIES)


class Tries:
    """The tries of one failure so far. Only the one that best shows the verdict is kept whole."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._records: list[TryRecord] = []
        self._kinds: set[Kind] = set()
        self._best: tuple[tuple[int, int], Result] | None = None

    def add(self, number: int, result: Result, *, same_fault: bool) -> None:
        kind = _kind_of(result, same_fault)
        self._records.append(TryRecord(number, kind, result.run, result.lead.code if result.lead else None))
        self._kinds.add(kind)
        rank = _KINDS.index(kind), number
        if self._best is None or rank < self._best[0]:
            self._best = rank, result

    @property
    def has_failed(self) -> bool:
        return not self._kinds.isdisjoint(("same_fault", "other_fault"))

    @property
    def is_decided(self) -> bool:
        """Once a try has failed, the failure is not fixed. The first few tell a steady fault from a flaky one."""
        return self.has_failed and ("passed" in self._kinds or len(self._records) >= LEAST_TRIES)

    def missing_evidence(self) -> Finding | None:
        """Why the tries that passed do not show that the fault is gone."""
        if self.has_failed or "passed" not in self._kinds:
            return None
        failure, needed = self._replay.failure, tries_needed(self._replay)
        if not self._replay.fault.can_be_ruled_out:
            message = f"the archived reply shows no fault by itself, so a sound reply does not rule out {failure.code}"
            fix = "Run the command that found it, such as `iqprobe doctor`. If that passes, delete this file."
            return Finding("NOT_PROVEN", message, layer="client", fix=fix)
        passed = sum(record.kind == "passed" for record in self._records)
        if failure.seen is None or passed >= needed:
            return None
        message = (
            f"the fault was seen in {failure.seen.failed:,} of {failure.seen.tries:,} tries, so {needed:,} must pass "
            f"to rule it out with {CONFIDENCE:.0%} confidence, and {passed:,} did"
        )
        return Finding("NOT_PROVEN", message, layer="client", fix=f"Run it again with --repeat {needed}.")

    def conclude(self, run: str, missing_evidence: list[Finding]) -> RerunResult:
        assert self._best
        failure, best = self._replay.failure, self._best[1]
        findings = [*best.errors, *missing_evidence, *(found for found in best.findings if not found.is_error)]
        result = replace(
            best, findings=findings, source=failure.path.as_posix(), failure=failure.path.as_posix(), run=run
        )
        verdict = "untested" if missing_evidence else self._verdict()
        records, needed = sorted(self._records), tries_needed(self._replay)
        return RerunResult(verdict, result, records, failure.code, failure.edited, failure.seen, needed)

    def _verdict(self) -> Verdict:
        if not self.has_failed:
            return "untested" if "untested" in self._kinds else "fixed"
        if "passed" in self._kinds:
            return "flaky"
        return "reproduced" if "same_fault" in self._kinds else "changed"


def _kind_of(result: Result, same_fault: bool) -> Kind:
    if not result.tested:
        return "untested"
    if result.ok:
        return "passed"
    return "same_fault" if same_fault else "other_fault"
