"""A short Markdown summary for a CI job's page: a row for each suite, then what failed and what to change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from iqprobe.core.ci_case import CiCase, ci_cases_of
from iqprobe.core.finding import exit_status, worst_status
from iqprobe.core.outcome import Outcome
from iqprobe.report.markdown_text import code_span, fenced, prose
from iqprobe.report.reporter import Reporter
from iqprobe.store.files import storing

_WORDS = {0: "passed", 1: "**failed**", 2: "**not tested**"}
_MOST_CASES = 30  # a job's page has a size limit


class JobSummaryReporter(Reporter):
    """It appends, since the steps of a job may share one file."""

    def __init__(self, path: Path, command: str) -> None:
        self._path, self._command = path, command
        self._cases: list[CiCase] = []

    def add(self, outcome: Outcome) -> None:
        self._cases += ci_cases_of(outcome)

    def close(self) -> None:
        if not self._cases:
            return
        text = "\n\n".join([_table(self._cases, self._command), *_details(self._cases)])
        with storing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{text}\n")


def _table(cases: Sequence[CiCase], command: str) -> str:
    lines = [f"| iqprobe {command} | Result | Passed | Failed | Not tested | Skipped |", "|---|---|---|---|---|---|"]
    for suite in dict.fromkeys(case.suite for case in cases):
        members = [case for case in cases if case.suite == suite]
        statuses = Counter(exit_status(case.findings) for case in members)
        skipped = sum(case.skipped and not exit_status(case.findings) for case in members)
        name = code_span(suite).replace("|", "\\|")
        counts = f"{statuses[0] - skipped} | {statuses[1]} | {statuses[2]} | {skipped}"
        lines.append(f"| {name} | {_WORDS[worst_status(statuses)]} | {counts} |")
    return "\n".join(lines)


def _details(cases: Sequence[CiCase]) -> Iterator[str]:
    failed = [case for case in cases if exit_status(case.findings)]
    for case in failed[:_MOST_CASES]:
        lead = next(finding for finding in case.findings if finding.is_error)
        yield f"### {code_span(case.suite)}: {code_span(case.name)}"
        yield fenced("\n".join([str(lead), *case.notes]))
        yield f"Fix: {prose(lead.fix)}"
    if len(failed) > _MOST_CASES:
        yield f"There are {len(failed) - _MOST_CASES:,} more, which the job's log lists."
