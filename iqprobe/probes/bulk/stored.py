"""A bulk run as it is on disk: what it was asked to do, and what came of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.checks.judge import DEFAULT_RULES
from iqprobe.core import limits
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import exit_status
from iqprobe.core.shapes import read_shape
from iqprobe.probes.bulk.job import Job
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Tally
from iqprobe.store.journal import Entry, finished_entries
from iqprobe.store.runs import RUN_FILE, is_bulk, read_about

_Requests = Annotated[int, msgspec.Meta(gt=0, le=limits.BULK_REQUESTS)]


class BulkFacts(msgspec.Struct, frozen=True):
    """What run.json holds under "bulk"."""

    options: Job
    requests: _Requests
    input: str = ""  # a digest of all that would be sent
    url: str | None = None
    model: str | None = None
    protocol: str | None = None


class _Totals(msgspec.Struct):
    requests: _Requests
    untested_codes: dict[str, int] = {}


class _RunFile(msgspec.Struct):
    bulk: BulkFacts
    command: str = ""
    finished: bool = False
    summary: _Totals | None = None


@dataclass(frozen=True, slots=True)
class BulkRun:
    folder: Path
    about: dict[str, Any]  # all of run.json
    command: str
    facts: BulkFacts
    totals: _Totals | None  # None until the run has finished
    rules: Rules  # its levels come on top of those that the run was made with

    @property
    def job(self) -> Job:
        return self.facts.options

    @property
    def requests(self) -> int:
        return self.facts.requests

    @property
    def model(self) -> str | None:
        return self.facts.model

    def entries(self) -> Iterator[Entry]:
        for entry in finished_entries(self.folder, self.requests):
            if self.rules.levels.keys().isdisjoint(entry.codes):
                yield entry
            else:
                findings = finish(entry.findings, self.rules)
                changed = {"ok": exit_status(findings) == 0, "findings": [finding.to_dict() for finding in findings]}
                yield Entry.from_dict(entry.to_dict() | changed)

    def summary(self) -> BulkSummary:
        tally = self.new_tally()
        for entry in self.entries():
            tally.add(entry)
        return BulkSummary(tally, self.job.gate, self.folder.as_posix())

    def new_tally(self) -> Tally:
        """It starts with what the journal does not tell: how many tries were needed, and why some were not sent."""
        if self.totals is None:
            return Tally(self.requests)
        tally = Tally(self.totals.requests)
        tally.untested_codes.update(self.totals.untested_codes)
        return tally


def open_stored(folder: Path, rules: Rules = DEFAULT_RULES) -> BulkRun:
    if not is_bulk(folder):
        raise BadInput(f"{folder} is not a bulk run", "A bulk run is one made with --repeat or from a JSONL.")
    about = read_about(folder)
    stored = read_shape(about, _RunFile, folder / RUN_FILE)
    return BulkRun(folder, about, stored.command, stored.bulk, stored.summary if stored.finished else None, rules)
