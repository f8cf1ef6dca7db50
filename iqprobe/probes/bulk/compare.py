"""Two bulk runs, request by request. A is the reference."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from iqprobe.core.ci_case import CiCase
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import Finding
from iqprobe.differ.changes import Change, describe_changes
from iqprobe.probes.bulk.significance import (
    Pair,
    disagreement_p_value,
    holm,
    largest_plausible_change,
    pooled,
    shift_p_value,
    tries_to_decide,
)
from iqprobe.probes.bulk.stats import Rate
from iqprobe.probes.bulk.stored import BulkRun
from iqprobe.probes.bulk.tally import Tally

Verdict = Literal["same", "different", "inconclusive"]

SIGNIFICANCE = 0.05
# Two runs are called the same only if they rule out a change of this size in the failure rate and the trigger rate.
MARGIN = 0.2
FAILURE_RATE, TRIGGER_RATE, SCHEMA_ACCURACY, TRIGGER_F1 = (
    "failure_rate",
    "trigger_rate",
    "schema_accuracy",
    "trigger_f1",
)
_TRIES, _SCHEMA_CHECKED = "tries", "schema_checked"


class Shift(NamedTuple):
    before: Rate
    after: Rate
    p_value: float  # adjusted for how many things were tested

    @property
    def significant(self) -> bool:
        return self.p_value < SIGNIFICANCE

    @property
    def rose(self) -> bool:
        return (self.after.value or 0) > (self.before.value or 0)

    def to_dict(self) -> dict[str, Any]:
        sides = {"before": self.before.to_dict(), "after": self.after.to_dict()}
        return sides | {"p": float(f"{self.p_value:.3g}"), "significant": self.significant}


@dataclass(slots=True)
class Side:
    run: BulkRun
    tally: Tally
    requests: dict[str, Counter[str]]  # for each request, how many of its tries showed each thing


class Evidence(NamedTuple):
    """How much the two runs are able to show."""

    tries: int  # of paired requests, in the run that has fewer
    largest_change: float  # in the failure rate or the trigger rate, that the runs do not rule out
    tries_needed: int  # in each run, to reach a verdict at the rates that were seen


@dataclass(frozen=True, slots=True)
class Comparison:
    a: Side
    b: Side
    paired: int
    measures: dict[str, Shift]
    codes: dict[str, Shift]
    f1: float | None
    self_f1: float | None
    f1_p_value: float
    evidence: Evidence

    @property
    def unpaired(self) -> tuple[int, int]:
        return len(self.a.requests) - self.paired, len(self.b.requests) - self.paired

    @property
    def triggers_differ(self) -> bool:
        return self.f1_p_value < SIGNIFICANCE

    @property
    def changes(self) -> list[Change]:
        shifts = self.measures | {f"codes.{code}": shift for code, shift in self.codes.items()}
        changes = [
            Change(path, "value", shift.before.value, shift.after.value, True)
            for path, shift in shifts.items()
            if shift.significant
        ]
        if self.triggers_differ:
            changes.append(Change(TRIGGER_F1, "value", self.self_f1, self.f1, True))
        return changes

    @property
    def verdict(self) -> Verdict:
        if self.changes:
            return "different"
        return "same" if self.evidence.largest_change <= MARGIN else "inconclusive"

    @property
    def exit_status(self) -> int:
        return {"same": 0, "different": 1, "inconclusive": 2}[self.verdict]

    @property
    def findings(self) -> list[Finding]:
        if self.verdict != "inconclusive":
            return []
        message = (
            f"the runs are too small to compare: a rate could differ by {self.evidence.largest_change * 100:.0f} "
            f"percentage points, and they are called the same only if {MARGIN * 100:.0f} is ruled out"
        )
        fix = (
            f"At these rates, about {self.evidence.tries_needed:,} tested tries of the same requests in each run would "
            f"be enough; the smaller run has {self.evidence.tries:,}. Raise --repeat, or send more requests."
        )
        return [Finding("NOT_PROVEN", message, layer="client", fix=fix)]

    def ci_cases(self) -> list[CiCase]:
        findings = [Finding("RUNS_DIFFER", describe_changes(self.changes))] if self.changes else self.findings
        return [CiCase("iqprobe.diff", f"{self.a.run.folder.name} and {self.b.run.folder.name}", findings)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "same": self.verdict == "same",
            "verdict": self.verdict,
            "evidence": self.evidence._asdict(),
            "findings": [finding.to_dict() for finding in self.findings],
            "changes": [change.to_dict() for change in self.changes],
            "paired": self.paired,
            "unpaired": dict(zip("ab", self.unpaired, strict=True)),
            TRIGGER_F1: self.f1,
            "reference_f1": self.self_f1,
            **{name: shift.to_dict() for name, shift in self.measures.items()},
            "codes": {code: shift.to_dict() for code, shift in self.codes.items()},
            "a": self.a.tally.to_dict() | {"run": self.a.run.folder.as_posix()},
            "b": self.b.tally.to_dict() | {"run": self.b.run.folder.as_posix()},
        }


def compare_runs(first: BulkRun, second: BulkRun) -> Comparison:
    if (first.command == "loop") != (second.command == "loop"):
        raise BadInput("the rates of whole loops can't be compared with those of single requests")
    a, b = _read_side(first), _read_side(second)
    shared = [(counts, b.requests[key]) for key, counts in a.requests.items() if key in b.requests]
    if not shared:
        message = f"no request was tested in both {first.folder} and {second.folder}"
        raise BadInput(message, "Send the same file to both endpoints.")

    def pairs(name: str) -> list[Pair]:
        of = _SCHEMA_CHECKED if name == SCHEMA_ACCURACY else _TRIES
        return [(Rate(left[name], left[of]), Rate(right[name], right[of])) for left, right in shared]

    measures = (FAILURE_RATE, TRIGGER_RATE, SCHEMA_ACCURACY)
    triggers = pairs(TRIGGER_RATE)
    p_values, totals = {TRIGGER_F1: disagreement_p_value(triggers)}, {}
    for name in (*measures, *(a.tally.rates | b.tally.rates)):
        rates = pairs(name)
        before, after = pooled(rates)
        if name in measures or before.hits or after.hits:
            p_values[name], totals[name] = shift_p_value(rates), (before, after)
    adjusted = holm(p_values)
    shifts = {name: Shift(before, after, adjusted[name]) for name, (before, after) in totals.items()}
    return Comparison(
        a,
        b,
        paired=len(shared),
        measures={name: shifts[name] for name in measures},
        codes={name: shift for name, shift in shifts.items() if name not in measures},
        f1=_cross_f1(triggers),
        self_f1=_self_f1(triggers),
        f1_p_value=adjusted[TRIGGER_F1],
        evidence=_evidence(pairs(FAILURE_RATE), triggers, SIGNIFICANCE / len(p_values)),
    )


def _evidence(failures: list[Pair], triggers: list[Pair], significance: float) -> Evidence:
    tries = min(rate.of for rate in pooled(failures))
    largest_change = max(largest_plausible_change(pairs) for pairs in (failures, triggers))
    needed = max(tries_to_decide(pooled(pairs), MARGIN, significance) for pairs in (failures, triggers))
    if largest_change > MARGIN:
        needed = max(needed, 2 * tries)  # the estimate is rough, and these tries were not enough
    return Evidence(tries, round(largest_change, 4), needed)


def _read_side(run: BulkRun) -> Side:
    requests: defaultdict[str, Counter[str]] = defaultdict(Counter)
    tally = run.new_tally()
    for entry in run.entries():
        tally.add(entry)
        shown = {
            _TRIES: True,
            _SCHEMA_CHECKED: entry.schema_valid is not None,
            FAILURE_RATE: not entry.ok,
            TRIGGER_RATE: entry.triggered,
            SCHEMA_ACCURACY: entry.schema_valid,
        }
        requests[entry.request_id or ""].update([*entry.codes, *(name for name, holds in shown.items() if holds)])
    return Side(run, tally, dict(requests))


def _cross_f1(triggers: list[Pair]) -> float | None:
    """Each request counts once, as the mean over every pairing of a try of A with a try of B."""
    shares = [(a.hits / a.of, b.hits / b.of) for a, b in triggers]
    positives = sum(a + b for a, b in shares)
    return 2 * sum(a * b for a, b in shares) / positives if positives else None


def _self_f1(triggers: list[Pair]) -> float | None:
    """The same, over every pairing of two different tries of A."""
    repeated = [a for a, _ in triggers if a.of > 1]
    positives = sum(a.hits / a.of for a in repeated)
    return sum(a.hits * (a.hits - 1) / (a.of * (a.of - 1)) for a in repeated) / positives if positives else None
