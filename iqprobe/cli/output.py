"""The options that choose a command's report formats."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from iqprobe.cli.options import Json, Junit
from iqprobe.core.outcome import Outcome
from iqprobe.report.json_lines import JsonReporter
from iqprobe.report.reporter import Reporter, Reporters
from iqprobe.report.terminal.reporter import TerminalReporter, View
from iqprobe.report.terminal.screen import Screen


@dataclass
class Output:
    as_json: Json = False

    @contextmanager
    def reporting(self, view: View, counted: str = "") -> Iterator[Reporters]:
        """`view` shows an outcome on the terminal. `counted` is the noun for a tally of several."""
        reporters = Reporters([JsonReporter() if self.as_json else TerminalReporter(view, counted), *self._files()])
        yield reporters
        reporters.close()

    def report(self, outcome: Outcome, view: View) -> int:
        """Report a command's only outcome, and give its exit status."""
        with self.reporting(view) as reporters:
            reporters.add(outcome)
        return outcome.exit_status

    def progress_screen(self) -> Screen:
        """Where to show work as it goes on. With --json, stdout holds only the JSON."""
        return Screen(stderr=self.as_json)

    def _files(self) -> Iterator[Reporter]:
        yield from ()


@dataclass
class CiOutput(Output):
    """For the commands that a CI job runs as a gate."""

    junit: Junit = None

    def _files(self) -> Iterator[Reporter]:
        if self.junit:
            from iqprobe.report.junit import JunitReporter

            yield JunitReporter(self.junit)
