"""The failure files that the user named, and the plan for sending them."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from iqprobe.client.endpoint import NoEndpoint
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.result import Result
from iqprobe.inputs.find import find_files, path_of
from iqprobe.inputs.payload import Payload
from iqprobe.probes.bulk.job import Gate
from iqprobe.probes.bulk.plan import Plan, Request, plan_requests
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Tally
from iqprobe.probes.replay import Replay, check_settings
from iqprobe.probes.rerun.verdict import LEAST_TRIES, RerunResult, default_tries
from iqprobe.store.failures import Failure, load_failure
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import RunStore


@dataclass(frozen=True, slots=True)
class Case:
    """One failure file."""

    source: str
    replay: Replay | CannotTest  # or why it can't be sent
    tries: int  # at most

    def payload(self) -> Payload:
        if isinstance(self.replay, CannotTest):
            raise self.replay
        return self.replay.payload

    def not_sent(self, error: CannotTest) -> RerunResult:
        """The file's own error is the one to report, if it has one."""
        if isinstance(self.replay, CannotTest):
            return RerunResult("untested", Result([self.replay.finding()], source=self.source))
        finding, failure = error.finding(), self.replay.failure
        if isinstance(error, NoEndpoint) and failure.exchange.url:
            # The URL is only ever suggested, since the file may be a stranger's.
            words = ["iqprobe", "rerun", self.source, "--base-url", mask_url(failure.exchange.url)]
            finding.fix = f"If you trust the URL that it was recorded at, run: {shlex.join(words)}"
        return RerunResult("untested", Result([finding], source=self.source), was=failure.code, edited=failure.edited)


@dataclass(frozen=True, slots=True)
class Suite:
    cases: list[Case]
    empty_folders: list[RerunResult]

    @classmethod
    def load(cls, names: Sequence[str], runs: RunStore, settings: Sequence[str], repeat: int | None) -> "Suite":
        if not names:
            raise BadInput("no failure was given", "Name a failure file, or a folder of them such as failures/.")
        empty = [name for name in names if _is_empty_folder(Path(name))]
        files = list(_load_failures([name for name in names if name not in empty], runs))
        check_settings(settings, (failure for _, failure in files if isinstance(failure, Failure)))
        cases = [_case(source, failure, settings, repeat) for source, failure in files]
        return cls(cases, [RerunResult("empty", Result(source=name)) for name in empty])

    def plan(self) -> Plan:
        """Raises the first file's error if there is no file that can be sent."""
        if all(isinstance(case.replay, CannotTest) for case in self.cases):
            self.cases[0].payload()
        return plan_requests([Request(case.source, case.payload, case.tries) for case in self.cases])

    def summary_if_not_sent(self, error: CannotTest, gate: Gate) -> BulkSummary:
        tally = Tally(sum(case.tries for case in self.cases))
        for case in self.cases:
            tally.untested_codes[case.not_sent(error).findings[0].code] += case.tries
        return BulkSummary(tally, gate, run=None)


def _is_empty_folder(path: Path) -> bool:
    """Git keeps no empty folder, so one that holds only a .gitkeep or a README counts too."""
    try:
        return all(entry.name.startswith(".") or entry.suffix == ".md" for entry in path.iterdir())
    except OSError:
        return False


def _load_failures(names: Sequence[str], runs: RunStore) -> Iterator[tuple[str, Failure | CannotTest]]:
    for found in find_files(names, runs):
        try:
            yield found.source, load_failure(path_of(found))
        except CannotTest as error:
            yield found.source, error


def _case(source: str, failure: Failure | CannotTest, settings: Sequence[str], repeat: int | None) -> Case:
    if isinstance(failure, CannotTest):
        return Case(source, failure, repeat or LEAST_TRIES)
    try:
        replay = Replay.of(failure, settings)
    except CannotTest as error:
        return Case(source, error, repeat or LEAST_TRIES)
    return Case(source, replay, repeat or default_tries(replay))
