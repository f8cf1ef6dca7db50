"""Statistical tests of whether two runs differ by more than chance, and of how much they could differ."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

from iqprobe.probes.bulk.stats import Z_95, Rate

Pair = tuple[Rate, Rate]  # one request's tries in two runs
Distribution = dict[int, float]  # the probability of each score

_NEGLIGIBLE = 1e-15
_ROUNDING = 1e-7  # probabilities that are this close, in relative terms, are equal
# Past this variance, in steps of the score, the normal curve is as good as the exact distribution.
_EXACT_VARIANCE = 100
_DISAGREEMENT_STEPS = 4  # scores are whole numbers, so a disagreement is measured in quarters


def shift_p_value(pairs: Iterable[Pair]) -> float:
    """The two-sided p-value for "B has more hits, or fewer", comparing each request only with itself.

    This is the exact Cochran-Mantel-Haenszel test: McNemar's with one try a side, and Fisher's with one request.
    It adds up every outcome that is no more likely than the one observed.
    """
    total = _TotalScore.of(pairs, lambda _, b: b.hits)
    if total.is_nearly_normal(step=1):
        distance = abs(total.observed - total.mean) - 0.5
        return min(1.0, 2 * total.normal_tail(distance))
    distribution = total.exact()
    threshold = distribution.get(total.observed, 0.0) * (1 + _ROUNDING)
    return min(1.0, math.fsum(probability for probability in distribution.values() if probability <= threshold))


def disagreement_p_value(pairs: Iterable[Pair]) -> float:
    """The p-value for "the runs disagree on single requests more than tries of one run do", in either direction."""
    total = _TotalScore.of(pairs, lambda a, b: round(_DISAGREEMENT_STEPS * abs(_share(a) - _share(b))))
    if total.is_nearly_normal(step=_DISAGREEMENT_STEPS):
        return total.normal_tail(total.observed - total.mean - _DISAGREEMENT_STEPS / 2)
    return min(1.0, math.fsum(probability for score, probability in total.exact().items() if score >= total.observed))


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """P-values raised so that testing all of them is no likelier to give a false alarm than testing one."""
    adjusted, floor = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[name] = floor = max(floor, min(1.0, p_values[name] * (len(p_values) - rank)))
    return adjusted


def pooled(pairs: Sequence[Pair]) -> Pair:
    """Each run's rate over all the requests."""
    return (
        Rate(sum(a.hits for a, _ in pairs), sum(a.of for a, _ in pairs)),
        Rate(sum(b.hits for _, b in pairs), sum(b.of for _, b in pairs)),
    )


def largest_plausible_change(pairs: Sequence[Pair]) -> float:
    """The far end of Newcombe's 95% interval for the difference between two paired rates."""
    a, b = pooled(pairs)
    correlation = _correlation(pairs)

    def largest_rise(start: Rate, end: Rate) -> float:
        down, up = _share(start) - start.interval[0], end.interval[1] - _share(end)
        return _share(end) - _share(start) + math.sqrt(max(0.0, down**2 + up**2 - 2 * correlation * down * up))

    # However well the runs agree, something this rare may simply not have come up.
    never_seen = Rate(0, min(a.of, b.of)).interval[1]
    return max(largest_rise(a, b), largest_rise(b, a), never_seen)


def tries_to_decide(rates: Pair, margin: float, significance: float) -> int:
    """About how many tries in each run either show a difference, or rule out one of `margin`."""
    standard_errors = Z_95 + NormalDist().inv_cdf(1 - significance / 2)
    variance = sum(_share(rate) * (1 - _share(rate)) for rate in rates)
    if_never_seen = Z_95**2 * (1 - margin) / margin  # Wilson's upper limit for no hits, solved for the tries
    tries = max(variance * (standard_errors / margin) ** 2, if_never_seen)
    return math.ceil(tries / 10) * 10


def _share(rate: Rate) -> float:
    return rate.hits / rate.of


def _correlation(pairs: Sequence[Pair]) -> float:
    """How far the runs have their hits on the same requests, with Newcombe's correction for continuity."""
    a, b = fmean(_share(a) for a, _ in pairs), fmean(_share(b) for _, b in pairs)
    covariance = fmean(_share(a) * _share(b) for a, b in pairs) - a * b - 0.5 / len(pairs)
    return covariance / math.sqrt(a * (1 - a) * b * (1 - b)) if covariance > 0 else 0.0


class _TotalScore(NamedTuple):
    """A score summed over the requests, and what it would be if each one's tries fell to the two runs at random."""

    observed: int
    mean: float
    variance: float
    requests: list[Distribution]  # of those whose score can vary

    @classmethod
    def of(cls, pairs: Iterable[Pair], score: Callable[[Rate, Rate], int]) -> "_TotalScore":
        observed, mean, variance, requests = 0, 0.0, 0.0, []
        for (a, b), times in Counter(pair for pair in pairs if pair[0].of and pair[1].of).items():
            scores = _score_distribution(a, b, score)
            if len(scores) > 1:
                centre = sum(value * probability for value, probability in scores.items())
                observed += times * score(a, b)
                mean += times * centre
                variance += times * sum((value - centre) ** 2 * probability for value, probability in scores.items())
                requests += [scores] * times
        return cls(observed, mean, variance, requests)

    def is_nearly_normal(self, step: int) -> bool:
        """A single request is always computed exactly, since that is quick at any size."""
        return len(self.requests) > 1 and self.variance > _EXACT_VARIANCE * step**2

    def normal_tail(self, distance: float) -> float:
        return math.erfc(distance / math.sqrt(2 * self.variance)) / 2

    def exact(self) -> Distribution:
        totals = {0: 1.0}
        for scores in self.requests:
            totals = _convolve(totals, scores)
        return totals


def _score_distribution(a: Rate, b: Rate, score: Callable[[Rate, Rate], int]) -> Distribution:
    """The number of hits that fall to B is hypergeometric."""
    hits, scores = a.hits + b.hits, defaultdict[int, float](float)
    for in_b in range(max(hits - a.of, 0), min(hits, b.of) + 1):
        probability = math.exp(
            _log_choose(a.of, hits - in_b) + _log_choose(b.of, in_b) - _log_choose(a.of + b.of, hits)
        )
        if probability > _NEGLIGIBLE or in_b == b.hits:
            scores[score(Rate(hits - in_b, a.of), Rate(in_b, b.of))] += probability
    return scores


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _convolve(first: Distribution, second: Distribution) -> Distribution:
    sums = defaultdict[int, float](float)
    for score, probability in second.items():
        for total, so_far in first.items():
            sums[total + score] += so_far * probability
    return {total: probability for total, probability in sums.items() if probability > _NEGLIGIBLE}
