"""Intervals, percentiles, and tests of whether a difference is more than chance."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

_Z = 1.959964  # 95%, two-sided
_NEGLIGIBLE = 1e-15
# Past this variance, in steps of the score, the normal curve is as good as the exact distribution.
_EXACT_VARIANCE = 100
_GAP_STEPS = 4


class Rate(NamedTuple):
    hits: int
    of: int

    @property
    def value(self) -> float | None:
        return self.hits / self.of if self.of else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        hits, of = self
        if not of:
            return 0.0, 1.0
        centre = (hits + _Z**2 / 2) / (of + _Z**2)
        reach = _Z * math.sqrt(hits * (of - hits) / of + _Z**2 / 4) / (of + _Z**2)
        return centre - reach if hits else 0.0, centre + reach if hits < of else 1.0

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.hits, "of": self.of, "rate": self.value, "interval": [round(x, 6) for x in self.interval]}


class Times(Counter[float]):
    """How often each time was seen, to three digits, so that its size does not follow a run's length."""

    def add(self, seconds: float | None) -> None:
        if seconds is not None:
            self[float(f"{seconds:.3g}")] += 1

    def percentile(self, percent: int) -> float | None:
        """By nearest rank."""
        rank = math.ceil(self.total() * percent / 100)
        for seconds in sorted(self):
            if (rank := rank - self[seconds]) <= 0:
                return seconds
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"p50": self.percentile(50), "p95": self.percentile(95), "count": self.total()}


Pair = tuple[Rate, Rate]  # one request's tries in two runs


def chance_of_shift(pairs: Iterable[Pair]) -> float:
    """The two-sided p-value for "B has more hits, or fewer", comparing each request only with itself.

    This is the exact Cochran-Mantel-Haenszel test: McNemar's with one try a side, and Fisher's with one request.
    """
    return min(1.0, 2 * min(_tails(pairs, lambda _, b: b.hits, 1)))


def chance_of_gaps(pairs: Iterable[Pair]) -> float:
    """The p-value for "the runs disagree on single requests more than tries of one run do", in either direction."""
    return _tails(pairs, lambda a, b: round(_GAP_STEPS * abs(a.hits / a.of - b.hits / b.of)), _GAP_STEPS)[1]


def holm(chances: Mapping[str, float]) -> dict[str, float]:
    """P-values raised so that testing all of them is no likelier to give a false alarm than testing one."""
    adjusted, floor = {}, 0.0
    for rank, name in enumerate(sorted(chances, key=chances.__getitem__)):
        adjusted[name] = floor = max(floor, min(1.0, chances[name] * (len(chances) - rank)))
    return adjusted


def _tails(pairs: Iterable[Pair], score: Callable[[Rate, Rate], int], step: int) -> tuple[float, float]:
    """How likely a total score this low, and this high, would be if each request's tries were dealt out at random."""
    observed, mean, variance, varying = 0, 0.0, 0.0, []
    for (a, b), times in Counter(pair for pair in pairs if pair[0].of and pair[1].of).items():
        if len(scores := _dealt(a, b, score)) > 1:
            centre = sum(value * chance for value, chance in scores.items())
            observed, mean = observed + times * score(a, b), mean + times * centre
            variance += times * sum((value - centre) ** 2 * chance for value, chance in scores.items())
            varying += [scores] * times
    if variance > _EXACT_VARIANCE * step**2:
        spread = math.sqrt(2 * variance)
        return math.erfc((mean - observed - step / 2) / spread) / 2, math.erfc(
            (observed - mean - step / 2) / spread
        ) / 2
    totals = {0: 1.0}
    for scores in varying:
        totals = _added(totals, scores)
    low = sum(chance for total, chance in totals.items() if total <= observed)
    return min(low, 1.0), min(sum(chance for total, chance in totals.items() if total >= observed), 1.0)


def _dealt(a: Rate, b: Rate, score: Callable[[Rate, Rate], int]) -> dict[int, float]:
    hits, scores = a.hits + b.hits, defaultdict[int, float](float)
    for in_b in range(max(hits - a.of, 0), min(hits, b.of) + 1):
        ways = _log_choose(a.of, hits - in_b) + _log_choose(b.of, in_b) - _log_choose(a.of + b.of, hits)
        if (chance := math.exp(ways)) > _NEGLIGIBLE or in_b == b.hits:
            scores[score(Rate(hits - in_b, a.of), Rate(in_b, b.of))] += chance
    return scores


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _added(totals: dict[int, float], scores: dict[int, float]) -> dict[int, float]:
    added = defaultdict[int, float](float)
    for value, chance in scores.items():
        for total, so_far in totals.items():
            added[total + value] += so_far * chance
    return {total: chance for total, chance in added.items() if chance > _NEGLIGIBLE}
