"""Outcomes for a person to read."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from iqprobe.core.outcome import Outcome
from iqprobe.report.reporter import Reporter
from iqprobe.report.terminal.screen import Screen, count

# Shows one kind of outcome. Each command passes its own, so that it imports no other command's code.
View = Callable[[Screen, Any], None]


class TerminalReporter(Reporter):
    def __init__(self, view: View, counted: str = "") -> None:
        """With `counted`, a noun such as "input", several outcomes are set apart and end with a tally."""
        self._screen, self._view, self._counted = Screen(), view, counted
        self._statuses: Counter[int] = Counter()

    def add(self, outcome: Outcome) -> None:
        if self._counted and self._statuses:
            self._screen.line()
        self._view(self._screen, outcome)
        self._statuses[outcome.exit_status] += 1

    def close(self) -> None:
        tally = self._statuses
        if self._counted and tally.total() > 1:
            self._screen.line()
            self._screen.line(
                f"{count(tally.total(), self._counted)}: {tally[0]} passed, {tally[1]} failed, {tally[2]} untested"
            )
