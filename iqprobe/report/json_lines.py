"""One JSON object for each outcome, on a line of its own."""

from iqprobe.core.outcome import Outcome
from iqprobe.report.reporter import Reporter
from iqprobe.report.terminal.screen import Screen


class JsonReporter(Reporter):
    def __init__(self) -> None:
        self._screen = Screen()

    def add(self, outcome: Outcome) -> None:
        self._screen.json(outcome.to_dict())
