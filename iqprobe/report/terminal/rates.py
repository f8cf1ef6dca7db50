"""A bulk run, or the comparison of two, on the terminal."""

from iqprobe.core.catalog import CATALOG
from iqprobe.core.jsontext import clip
from iqprobe.probes.bulk.compare import FAILURE_RATE, SCHEMA_ACCURACY, TRIGGER_RATE, Comparison, Shift, Side
from iqprobe.probes.bulk.stats import Rate, Times
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Example, Tally
from iqprobe.report.terminal.results import BADGES
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.store.journal import Entry

MEASURES = {FAILURE_RATE: "Failed", TRIGGER_RATE: "Made a call", SCHEMA_ACCURACY: "Schema accuracy"}


def percent(share: float | None) -> str:
    """Never rounded to none or all, unless it is."""
    if share is None:
        return "-"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def interval(rate: Rate) -> str:
    return " to ".join(map(percent, rate.interval)) if rate.of else "-"


def duration(seconds: float | None) -> str:
    """To three digits."""
    if seconds is None:
        return "-"
    rounded = float(f"{seconds:.3g}")
    return f"{rounded * 1000:g} ms" if rounded < 1 else f"{rounded:g} s"


def percentiles(times: Times) -> str:
    return f"p50 {duration(times.percentile(50))}, p95 {duration(times.percentile(95))}"


def tokens_used(tally: Tally) -> str:
    if not tally.with_usage:
        return "not reported"
    partly = f", in the {tally.with_usage:,} replies that reported them" if tally.with_usage < tally.tested else ""
    return f"{tally.prompt_tokens:,} in, {tally.completion_tokens:,} out{partly}"


def cache_warning(tally: Tally) -> str:
    return (
        f"{tally.cached:,} of {tally.tested:,} replies look served from a cache (a repeated id and content, or a "
        "cache header). Those are not new tries, so the rates are less sure than their intervals say."
    )


def headline(tally: Tally) -> str:
    untested = f", {tally.untested:,} untested" if tally.untested else ""
    tries = count(tally.requests, "loop" if tally.loops_ended else "request")
    return f"{tries}: {tally.ok:,} passed, {tally.failed:,} failed{untested}"


def show_probe_outcome(screen: Screen, outcome: Entry | BulkSummary) -> None:
    """A person gets the summary alone, since single tries would scroll it away."""
    if isinstance(outcome, BulkSummary):
        show_rates(screen, outcome)


def show_rates(screen: Screen, summary: BulkSummary) -> None:
    _show_figures(screen, summary)
    tally = summary.tally
    for code, rate in tally.rates.items():
        _show_example(screen, tally.examples[code], f"in {rate.hits:,}", code in tally.error_codes)
    for code, number in tally.untested_codes.items():
        if example := tally.examples.get(code):
            _show_example(screen, example, f"left {number:,} untested", False)
    _show_facts(screen, summary)


def show_rates_briefly(screen: Screen, summary: BulkSummary) -> None:
    """Without examples, to follow results that have shown them already."""
    screen.line()
    _show_figures(screen, summary)
    _show_facts(screen, summary)


def _show_figures(screen: Screen, summary: BulkSummary) -> None:
    allowed = summary.gate.max_failure_rate
    allowance = f"; up to {allowed * 100:g}% may fail" if allowed else ""
    screen.line(BADGES[summary.exit_status], "  ", headline(summary.tally), allowance)
    if summary.tally.tested:
        screen.line()
        _show_table(screen, summary.tally)


def _show_facts(screen: Screen, summary: BulkSummary) -> None:
    tally = summary.tally
    screen.line()
    if tally.cached:
        screen.line(("Cache: ", "bold yellow"), cache_warning(tally))
        screen.line()
    if tally.unsent:
        screen.field("Stopped", f"early: {count(tally.unsent, 'request')} not sent")
    for label, times in (("Latency", tally.latency), ("1st token", tally.first_token)):
        if times:
            screen.field(label, percentiles(times))
    if tally.tested:
        screen.field("Tokens", tokens_used(tally))
    if tally.retries:
        screen.field("Retries", f"{tally.retries:,}")
    if summary.run:
        screen.field("Run", summary.run, wrap=False)


def _show_table(screen: Screen, tally: Tally) -> None:
    rows = [(MEASURES[FAILURE_RATE], tally.failure_rate, "bold")]
    rows += [
        (f"  {code}", rate, "red" if code in tally.error_codes else "yellow") for code, rate in tally.rates.items()
    ]
    rows += [(f"Failed in turn {turn}", rate, "") for turn, rate in tally.turn_rates.items()]
    rows += [(MEASURES[TRIGGER_RATE], tally.trigger_rate, ""), (MEASURES[SCHEMA_ACCURACY], tally.schema_accuracy, "")]
    label_width = max(len(label) for label, _, _ in rows)
    counts = max(len(f"{rate.hits:,} of {rate.of:,}") for _, rate, _ in rows)
    screen.line((f"{'':<{label_width}}  {'rate':>6}  {'count':>{counts}}  95% interval", "dim"), wrap=False)
    for label, rate, style in rows:
        figures = f"  {percent(rate.value):>6}  {f'{rate.hits:,} of {rate.of:,}':>{counts}}  {interval(rate)}"
        screen.line((f"{label:<{label_width}}", style), figures, "  warning" if style == "yellow" else "", wrap=False)


def _show_example(screen: Screen, example: Example, how_often: str, is_error: bool) -> None:
    finding = example.stored
    screen.line()
    screen.line((f"{finding.code}:", "bold red" if is_error else "bold yellow"), f" {clip(finding.message, 300)}")
    screen.line((f"{finding.layer} layer, {how_often}; this one is {example.run or example.source}", "dim"), indent=2)
    if finding.fix != CATALOG["BAD_INPUT"].fix:
        screen.line(("Fix: ", "bold"), finding.fix, indent=2, hang=5)
    if example.failure and is_error:
        screen.line(("Archived: ", "bold"), example.failure, indent=2, wrap=False)


def comparison_headline(comparison: Comparison) -> str:
    said = {
        "same": "no change beyond chance",
        "different": f"{count(len(comparison.changes), 'change')} beyond chance",
        "inconclusive": "too little evidence",
    }
    return f"{said[comparison.verdict]}, over {count(comparison.paired, 'paired request')}"


def verdict_of(shift: Shift) -> str:
    p_value = "p < 0.001" if shift.p_value < 0.001 else f"p = {shift.p_value:.2g}"
    return f"{'higher' if shift.rose else 'lower'}, {p_value}" if shift.significant else "within chance"


def f1_sentence(comparison: Comparison) -> str:
    if comparison.f1 is None:
        return "not defined, since neither run made a call"
    if comparison.self_f1 is None:
        floor = "A's own is unknown without repeats that make calls (--repeat 2)"
    else:
        floor = f"A against itself scores {percent(comparison.self_f1)}"
    beyond = ". The two call on different requests, beyond chance" if comparison.triggers_differ else ""
    return f"{percent(comparison.f1)} for B against A; {floor}{beyond}"


def comparison_notes(comparison: Comparison) -> list[str]:
    notes, evidence = [], comparison.evidence
    if comparison.verdict == "same":
        notes.append(
            f"With {evidence.tries:,} or more tries in each run, the rates of failures and of calls differ by at most "
            f"{evidence.largest_change * 100:.1f} percentage points, at 95% confidence. "
            "A smaller change could be missed."
        )
    for finding in comparison.findings:
        notes.append(f"{finding.message.capitalize()}. {finding.fix}")
    if any(comparison.unpaired):
        notes.append("Left out, as tested in only one run: {:,} requests of A, {:,} of B.".format(*comparison.unpaired))
    sides = (("A", comparison.a), ("B", comparison.b))
    return notes + [f"In {name}, {cache_warning(side.tally)}" for name, side in sides if side.tally.cached]


def show_comparison(screen: Screen, comparison: Comparison) -> None:
    badge = comparison.verdict.upper(), BADGES[comparison.exit_status][1]
    screen.line(badge, "  ", comparison_headline(comparison))
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        screen.field(name, describe_side(side), wrap=False)
    screen.line()
    rows = [(MEASURES[name], shift) for name, shift in comparison.measures.items()]
    rows[1:1] = [(f"  {code}", shift) for code, shift in comparison.codes.items()]
    label_width = max(len(label) for label, _ in rows)
    screen.line((f"{'':<{label_width}}  {'A':>6}  {'B':>6}  B is", "dim"), wrap=False)
    for label, shift in rows:
        figures = f"{label:<{label_width}}  {percent(shift.before.value):>6}  {percent(shift.after.value):>6}  "
        screen.line(figures, (verdict_of(shift), "bold" if shift.significant else "dim"), wrap=False)
    screen.line()
    screen.line(("Trigger F1: ", "bold"), f1_sentence(comparison) + ".")
    a, b = comparison.a.tally, comparison.b.tally
    for label, before, after in (("Latency", a.latency, b.latency), ("1st token", a.first_token, b.first_token)):
        if before and after:
            screen.field(label, f"A {percentiles(before)}; B {percentiles(after)}")
    for note in comparison_notes(comparison):
        screen.line(note)


def describe_side(side: Side) -> str:
    untested = f", {side.tally.untested:,} untested" if side.tally.untested else ""
    model = f"{side.run.model}, " if side.run.model else ""
    return f"{side.run.folder.as_posix()} ({model}{side.tally.tested:,} tested{untested})"
