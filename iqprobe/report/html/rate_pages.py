"""The charts of a bulk run, and of the comparison of two."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from iqprobe.probes.bulk.compare import FAILURE_RATE, SCHEMA_ACCURACY, TRIGGER_RATE, Comparison, Shift
from iqprobe.probes.bulk.stats import Rate, Times
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Tally
from iqprobe.report.html.page import render_page
from iqprobe.report.html.run_page import run_page
from iqprobe.report.terminal import rates
from iqprobe.report.terminal.results import BADGES
from iqprobe.store.stored_run import StoredRun

_BINS = 40
_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


class Histogram(NamedTuple):
    title: str
    outlines: list[str]  # an SVG path for each run, 400 wide and 100 high
    ticks: tuple[float, float, float]
    times: Sequence[Times]


def bulk_page(run: StoredRun, summary: BulkSummary) -> str:
    tally, verdict = summary.tally, BADGES[summary.exit_status][0].lower()
    shared = _charts([tally], [tally.failure_rate, *tally.rates.values()])
    return run_page(run, "bulk.html", summary=summary, tally=tally, gate=verdict, **shared)


def comparison_page(comparison: Comparison) -> str:
    measures = comparison.measures
    faults = {rates.MEASURES[FAILURE_RATE]: measures[FAILURE_RATE]} | comparison.codes
    calls = {rates.MEASURES[name]: measures[name] for name in (TRIGGER_RATE, SCHEMA_ACCURACY)}
    shared = _charts(
        [comparison.a.tally, comparison.b.tally], (r for s in faults.values() for r in (s.before, s.after))
    )
    return render_page("comparison.html", comparison=comparison, faults=faults, calls=calls, tone_of=_tone, **shared)


def _tone(label: str, shift: Shift) -> str:
    if not shift.significant:
        return "other"
    if label == rates.MEASURES[TRIGGER_RATE]:
        return "warning"  # more calls are neither better nor worse
    return "pass" if shift.rose == (label == rates.MEASURES[SCHEMA_ACCURACY]) else "fail"


def _charts(tallies: Sequence[Tally], fault_rates: Iterable[Rate]) -> dict[str, Any]:
    """Faults are usually rare, so their axis ends soon after the widest interval."""
    widest = max(rate.interval[1] for rate in fault_rates)
    timings = {"Latency": [t.latency for t in tallies], "Time to first token": [t.first_token for t in tallies]}
    return {
        "say": rates,
        "scale": next(scale for scale in _SCALES if widest <= scale),
        "histograms": [_histogram(title, times) for title, times in timings.items() if any(times)],
    }


def _histogram(title: str, sides: Sequence[Times]) -> Histogram:
    """On a logarithmic axis, since one slow reply would squeeze all the others into a bin."""
    seen = [max(seconds, 1e-4) for times in sides for seconds in times]
    low, high = min(seen) / 1.1, max(seen) * 1.1
    shares = [[0.0] * _BINS for _ in sides]
    for bins, times in zip(shares, sides, strict=True):
        total = times.total()
        for seconds, number in times.items():
            bins[int(math.log(max(seconds, 1e-4) / low, high / low) * _BINS)] += number / total
    tallest = max(map(max, shares))
    outlines = ["M0 100" + "".join(f"V{100 - 94 * s / tallest:.1f}h10" for s in bins) + "V100" for bins in shares]
    return Histogram(title, outlines, (low, math.sqrt(low * high), high), sides)
