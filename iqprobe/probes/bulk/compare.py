"""Two bulk runs, request by request. A is the reference."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.differ.changes import Change
from iqprobe.probes.bulk.entries import finished_entries
from iqprobe.probes.bulk.stats import Pair, Rate, chance_of_gaps, chance_of_shift, holm
from iqprobe.probes.bulk.stored import BulkRun
from iqprobe.probes.bulk.tally import Tally

SIGNIFICANCE = 0.05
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
    chance: float  # the p-value, adjusted for how many things were tested

    @property
    def significant(self) -> bool:
        return self.chance < SIGNIFICANCE

    @property
    def rose(self) -> bool:
        return (self.after.value or 0) > (self.before.value or 0)

    def to_dict(self) -> dict[str, Any]:
        sides = {"before": self.before.to_dict(), "after": self.after.to_dict()}
        return sides | {"p": float(f"{self.chance:.3g}"), "significant": self.significant}


@dataclass(slots=True)
class Side:
    run: BulkRun
    tally: Tally
    requests: dict[str, Counter[str]]  # for each request, how many of its tries showed each thing


@dataclass(slots=True)
class Comparison:
    a: Side
    b: Side
    paired: int
    f1: float | None = None
    self_f1: float | None = None
    f1_chance: float = 1.0
    measures: dict[str, Shift] = field(default_factory=dict)
    codes: dict[str, Shift] = field(default_factory=dict)

    @property
    def unpaired(self) -> tuple[int, int]:
        return len(self.a.requests) - self.paired, len(self.b.requests) - self.paired

    @property
    def triggers_differ(self) -> bool:
        return self.f1_chance < SIGNIFICANCE

    @property
    def changes(self) -> list[Change]:
        shifts = self.measures | {f"codes.{code}": shift for code, shift in self.codes.items()}
        moved = [Change(at, "value", s.before.value, s.after.value, True) for at, s in shifts.items() if s.significant]
        return moved + [Change(TRIGGER_F1, "value", self.self_f1, self.f1, True)] * self.triggers_differ

    @property
    def same(self) -> bool:
        return not self.changes

    def to_dict(self) -> dict[str, Any]:
        return {
            "same": self.same,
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
    a, b = _read_side(first), _read_side(second)
    shared = [(counts, b.requests[key]) for key, counts in a.requests.items() if key in b.requests]
    if not shared:
        message = f"no request was tested in both {first.folder} and {second.folder}"
        raise BadInput(message, "Send the same file to both endpoints.")

    def pairs(name: str) -> list[Pair]:
        of = _SCHEMA_CHECKED if name == SCHEMA_ACCURACY else _TRIES
        return [(Rate(left[name], left[of]), Rate(right[name], right[of])) for left, right in shared]

    measures = (FAILURE_RATE, TRIGGER_RATE, SCHEMA_ACCURACY)
    chances, totals = {TRIGGER_F1: chance_of_gaps(pairs(TRIGGER_RATE))}, {}
    for name in (*measures, *(a.tally.rates | b.tally.rates)):
        rates = pairs(name)
        before, after = (_pooled(pair[side] for pair in rates) for side in (0, 1))
        if name in measures or before.hits or after.hits:
            chances[name], totals[name] = chance_of_shift(rates), (before, after)
    adjusted, triggers = holm(chances), pairs(TRIGGER_RATE)
    comparison = Comparison(a, b, len(shared), _cross_f1(triggers), _self_f1(triggers), adjusted[TRIGGER_F1])
    for name, (before, after) in totals.items():
        (comparison.measures if name in measures else comparison.codes)[name] = Shift(before, after, adjusted[name])
    return comparison


def _read_side(run: BulkRun) -> Side:
    requests: defaultdict[str, Counter[str]] = defaultdict(Counter)
    tally = Tally(run.requests)
    for _, entry, sample in finished_entries(run.folder, run.requests):
        tally.add(entry)
        shown = {
            _TRIES: True,
            _SCHEMA_CHECKED: sample.schema_valid is not None,
            FAILURE_RATE: not sample.ok,
            TRIGGER_RATE: sample.triggered,
            SCHEMA_ACCURACY: sample.schema_valid,
        }
        requests[sample.request].update([*sample.levels, *(name for name, holds in shown.items() if holds)])
    run.add_untested(tally)
    return Side(run, tally, dict(requests))


def _pooled(rates: Iterable[Rate]) -> Rate:
    return Rate(*map(sum, zip(*rates, strict=True)))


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
