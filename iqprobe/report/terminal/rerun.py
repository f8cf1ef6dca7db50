"""The verdicts of `rerun` on the terminal."""

from collections.abc import Iterable

from iqprobe.probes.replay import Replay
from iqprobe.probes.rerun.suite import Case
from iqprobe.probes.rerun.verdict import CONFIDENCE, RerunResult, tries_needed
from iqprobe.report.terminal.rates import percent
from iqprobe.report.terminal.results import BADGES, show_result_body
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.failures import Seen


def announce_rare_faults(screen: Screen, cases: Iterable[Case]) -> None:
    for case in cases:
        if not isinstance(case.replay, Replay):
            continue
        seen, needed = case.replay.failure.seen, tries_needed(case.replay)
        if seen and needed > 1:
            plan = "" if case.tries >= needed else f" It gets only {case.tries:,}, so it can't be shown to be fixed."
            screen.line(f"{case.source} {_how_often(seen)}, so {needed:,} must pass to rule out that rate.{plan}")


def show_rerun(screen: Screen, outcome: RerunResult) -> None:
    badge = outcome.verdict.upper(), BADGES[outcome.exit_status][1]
    screen.line(badge, "  ", (f"{outcome.result.source}: ", "bold"), _headline(outcome))
    if outcome.verdict == "fixed":
        screen.line(_evidence(outcome))
    if outcome.edited:
        screen.line("The request in this file was edited after it was stored.")
    show_result_body(screen, outcome.result)


def _headline(outcome: RerunResult) -> str:
    tries = _tries(len(outcome.tries))
    match outcome.verdict:
        case "fixed":
            return f"all {tries} passed"
        case "reproduced" | "flaky":
            return f"{outcome.failed:,} of {tries} failed"
        case "changed":
            return f"it was {outcome.was or 'one fault'}, and now fails in another way"
        case "empty":
            return "the folder holds no failures, so nothing was sent"
        case "untested" if outcome.passed:
            return f"{_tries(outcome.passed)} passed, which does not show that it is fixed"
        case "untested":
            return "it could not be tested"


def _evidence(outcome: RerunResult) -> str:
    ruled_out = (
        f"With {CONFIDENCE:.0%} confidence, that rules out a fault that shows in "
        f"{percent(outcome.rate_ruled_out)} of tries or more."
    )
    if outcome.seen and outcome.seen.tries > 1:
        return f"{ruled_out} Before, it {_how_often(outcome.seen)}."
    return f"{ruled_out} If this one may be rarer, raise --repeat."


def _how_often(seen: Seen) -> str:
    return f"failed in {seen.failed:,} of {_tries(seen.tries)}"


def _tries(number: int) -> str:
    return "1 try" if number == 1 else f"{number:,} tries"
