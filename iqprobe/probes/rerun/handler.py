"""Judge each try by the rules that archived its failure, and gather the tries into a verdict for each file."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from iqprobe.checks.advice import FixContext
from iqprobe.checks.finish import finish
from iqprobe.checks.judge import judge
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.probes.bulk.handler import TryHandler
from iqprobe.probes.bulk.plan import Try
from iqprobe.probes.bulk.summary import BulkSummary
from iqprobe.probes.bulk.tally import Tally
from iqprobe.probes.replay import Replay
from iqprobe.probes.rerun.suite import Case
from iqprobe.probes.rerun.verdict import RerunResult, Tries
from iqprobe.store.journal import Entry
from iqprobe.store.recording import load_recording


class RerunHandler(TryHandler):
    def __init__(
        self, session: Session, cases: list[Case], on_verdict: Callable[[RerunResult], None], *, stop_early: bool
    ) -> None:
        """Verdicts come in the order of the files. With `stop_early`, a try is sent only if it can change one."""
        super().__init__(session)
        self._cases, self._on_verdict, self._stop_early = cases, on_verdict, stop_early
        self._tries = {n: Tries(case.replay) for n, case in enumerate(cases) if isinstance(case.replay, Replay)}
        self._ended: Counter[int] = Counter()  # tries, by the position of their file
        self._untested: dict[int, Finding] = {}
        self._next = 0  # the position of the first file without a verdict
        self._reported: list[dict[str, Any]] = []

    def is_needed(self, attempt: Try) -> bool:
        return not (self._stop_early and self._tries[attempt.position].is_decided)

    def obstacle(self, attempt: Try) -> Finding | None:
        return self._untested.get(attempt.position) if self._stop_early else None

    def on_result(self, attempt: Try, result: Result, tally: Tally) -> None:
        if result.lead and not result.tested:
            self._untested.setdefault(attempt.position, result.lead)
        self._add(attempt, result)

    def on_resumed(self, attempt: Try, entry: Entry) -> None:
        try:
            result = judge(load_recording(self.session.run.numbered(attempt.number)), self.session.rules)
        except CannotTest:
            result = Result(entry.findings)
        result.run = entry.run
        self._add(attempt, result)

    def on_skipped(self, attempt: Try) -> None:
        self._end_try(attempt)

    def on_end(self, tally: Tally) -> None:
        for position in range(self._next, len(self._cases)):  # after Ctrl-C, later files may have all their tries
            if self._has_ended(position):
                self._report(position)
        self.session.run.note(results=self._reported)

    def describe(self, summary: BulkSummary) -> str:
        return ", ".join(sorted({result["verdict"] for result in self._reported}))

    def _add(self, attempt: Try, result: Result) -> None:
        replay = self._cases[attempt.position].replay
        if isinstance(replay, Replay):
            rules = replay.failure.rules(self.session.rules)
            context = FixContext(result.server, url=self.session.endpoint.base_url)
            if rules != self.session.rules:
                result.findings = finish(result.findings, rules, context)
            same_fault = replay.fault.shows_in(result)
            if same_fault and (conclusion := replay.fault.conclusion(result)):
                result.findings = finish([conclusion, *result.findings], rules, context, result.gateway)
            self._tries[attempt.position].add(attempt.number, result, same_fault=same_fault)
        self._end_try(attempt)

    def _end_try(self, attempt: Try) -> None:
        self._ended[attempt.position] += 1
        while self._next < len(self._cases) and self._has_ended(self._next):
            self._report(self._next)
            self._next += 1

    def _has_ended(self, position: int) -> bool:
        return self._ended[position] == self._cases[position].tries

    def _report(self, position: int) -> None:
        case = self._cases[position]
        if isinstance(case.replay, CannotTest):
            outcome = case.not_sent(case.replay)
        else:
            tries = self._tries.pop(position)
            missing = self.session.finish(filter(None, [tries.missing_evidence()]))
            self.unproven = next(iter(missing), self.unproven)
            outcome = tries.conclude(str(self.session.run), missing)
        self._reported.append(outcome.to_dict())
        self._on_verdict(outcome)
