"""The options that choose a command's report formats."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from typer import Option

from iqprobe.cli.options import Json, Junit, Summary
from iqprobe.core.outcome import Outcome
from iqprobe.report.json_lines import JsonReporter
from iqprobe.report.reporter import Reporter, Reporters
from iqprobe.report.terminal.reporter import TerminalReporter, View
from iqprobe.report.terminal.screen import Screen

Label = Callable[[Outcome], Outcome]


@dataclass
class Output:
    as_json: Json = False
    command: str = field(default="", init=False)
    _label: Label | None = field(default=None, init=False)

    @contextmanager
    def reporting(self, view: View, counted: str = "") -> Iterator[Reporters]:
        """`view` shows an outcome on the terminal. `counted` is the noun for a tally of several."""
        screen: Reporter = JsonReporter() if self.as_json else TerminalReporter(view, counted)
        if self._label:
            screen = _Labelling(screen, self._label, shows_label=self.as_json)
        reporters = Reporters([screen, *self._file_reporters()])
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

    def files(self) -> closing[Reporters]:
        """Only the reporters that write files, for a run in several parts."""
        return closing(Reporters(list(self._file_reporters())))

    def without_files(self) -> "Output":
        return self.for_part(self._label)

    def for_part(self, label: Label | None) -> "Output":
        """The output of one part of a run. It writes no files, and `label` gets each outcome."""
        part = Output(self.as_json)
        part._label = label
        return part

    def _file_reporters(self) -> Iterator[Reporter]:
        yield from ()


@dataclass
class CiOutput(Output):
    """For the commands that a CI job runs as a gate."""

    junit: Junit = None
    summary: Summary = None

    def _file_reporters(self) -> Iterator[Reporter]:
        if self.junit:
            from iqprobe.report.junit import JunitReporter

            yield JunitReporter(self.junit)
        if self.summary:
            from iqprobe.report.job_summary import JobSummaryReporter

            yield JobSummaryReporter(self.summary, self.command)


@dataclass
class DoctorOutput(CiOutput):
    save_baseline: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write a small baseline for `iqprobe diff`. It holds no prompts.",
            rich_help_panel="Files",
        ),
    ] = None

    def _file_reporters(self) -> Iterator[Reporter]:
        yield from super()._file_reporters()
        if self.save_baseline:
            from iqprobe.report.baseline import BaselineReporter

            yield BaselineReporter(self.save_baseline)


class _Labelling(Reporter):
    def __init__(self, reporter: Reporter, label: Label, *, shows_label: bool) -> None:
        self._reporter, self._label, self._shows_label = reporter, label, shows_label

    def add(self, outcome: Outcome) -> None:
        labelled = self._label(outcome)
        self._reporter.add(labelled if self._shows_label else outcome)

    def close(self) -> None:
        self._reporter.close()
