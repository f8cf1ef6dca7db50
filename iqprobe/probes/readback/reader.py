"""Give each stored exchange the findings that its command reported.

Judging the bytes again is not enough: a finding may have come from several requests, or from --fail-on.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.checks.judge import judge
from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Level
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding, exit_status
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.core.result import Result
from iqprobe.inputs.find import Input, find_inputs, is_chat
from iqprobe.probes.readback.conclusions import EXPERIMENTS, conclusions_of, label_of, read_findings
from iqprobe.probes.traffic import TrafficFollower
from iqprobe.store.failures import is_failure, read_failure
from iqprobe.store.files import read_json
from iqprobe.store.journal import finished_entries
from iqprobe.store.recording import is_recording
from iqprobe.store.runs import RUN_FILE, RunStore, read_about
from iqprobe.store.stored_run import STATUS_OF_EXIT, Conclusion
from iqprobe.store.verdicts import Verdict, read_verdicts


class RunReader:
    """Opens a run, one exchange of a run, a failure file, or a folder of such. The levels in `rules` come on top."""

    def __init__(self, name: str, runs: RunStore, rules: Rules) -> None:
        self.path = runs.resolve(name)
        self._name, self._runs, self._given = name, runs, rules
        self._folder = _enclosing_run(self.path)
        self.about = read_about(self._folder) if self._folder else {}
        self.command = as_text(self.about.get("command"))
        self.is_run = self._folder == self.path
        self._rules = replace(rules, levels={**_stored_levels(self.about), **rules.levels})
        self._stored_conclusions = conclusions_of(self.about)
        self._reported = dict(self._reported_findings())
        self._verdicts = read_verdicts(self._folder) if self._folder else {}
        self._follower = TrafficFollower(self._rules)
        self._followed: dict[str, Verdict] = {}  # by source, with only the findings between turns

    def conclusions(self) -> list[Conclusion]:
        return [self._with_given_levels(one) for one in self._stored_conclusions] if self.is_run else []

    def inputs(self) -> Iterator[Input]:
        """A run may hold no exchange. Any other name must stand for something."""
        names = [self._name]
        if self.is_run and (self.path / EXPERIMENTS).is_dir():
            names.append((self.path / EXPERIMENTS).as_posix())
        return (found for found in find_inputs(names, self._runs) if found.path or not self.is_run)

    def result_of(self, found: Input, exchange: Exchange) -> Result:
        result = judge(exchange, self._rules_for(found)) if is_chat(exchange) else Result()
        result.source = found.source
        result.run = found.source if found.path and found.path.is_dir() else None
        if verdict := self._verdicts.get(label_of(found.source)):
            result.conversation, result.turn = verdict.conversation, verdict.turn
            result.findings = self._at_given_levels(placed_like(verdict.findings, result.findings))
            return result
        if not self._verdicts:
            self._follow(found, result)
        is_only_exchange = self._folder is not None and found.path == self._folder
        reported = self._reported.get("" if is_only_exchange else label_of(found.source))
        if reported is None and is_only_exchange:
            reported = _ending_in(as_text(self.about.get("outcome")), result.findings)
        if reported is not None:
            result.findings = self._at_given_levels(placed_like(reported, result.findings))
        elif self.command == "doctor" and self._stored_conclusions:
            # Doctor cuts replies short and provokes errors on purpose. Only what it reported is a finding.
            said = {finding.code: finding for one in self._stored_conclusions for finding in one.findings}
            kept = [_as_reported(finding, said[finding.code]) for finding in result.findings if finding.code in said]
            result.findings = self._at_given_levels(kept)
        return result

    def _follow(self, found: Input, result: Result) -> None:
        """For traffic with no stored verdicts. A report reads an exchange again, and it must be followed only once."""
        if followed := self._followed.get(found.source):
            result.conversation, result.turn = followed.conversation, followed.turn
            result.findings = finish([*result.findings, *map(copy, followed.findings)], self._rules)
            return
        findings = self._follower.follow(found, result)
        if result.conversation:
            self._followed[found.source] = Verdict(result.conversation, result.turn, findings)

    def _reported_findings(self) -> Iterator[tuple[str, list[Finding]]]:
        """By the exchange's label, which is "" if the run's own folder holds it."""
        if self._folder is None:
            return
        if "bulk" in self.about:
            from iqprobe.probes.bulk.stored import open_stored

            for entry in finished_entries(self._folder, open_stored(self._folder).requests):
                if entry.run:
                    yield label_of(entry.run), entry.findings
            return
        for result in as_list(self.about.get("results")):
            label = "" if is_recording(self._folder) else label_of(as_text(dig(result, "run")))
            yield label, read_findings(as_list(dig(result, "findings")))

    def _rules_for(self, found: Input) -> Rules:
        """A failure file keeps the levels that archived it."""
        if found.path is None or found.path.suffix != ".json" or found.source != found.path.as_posix():
            return self._rules
        try:
            value = read_json(found.path)
        except CannotTest:
            return self._rules  # a saved body, which need not be JSON
        return read_failure(value, found.path).rules(self._rules) if is_failure(value) else self._rules

    def _at_given_levels(self, findings: list[Finding]) -> list[Finding]:
        if not any(finding.code in self._given.levels for finding in findings):
            return findings
        return finish(map(copy, findings), self._given)

    def _with_given_levels(self, conclusion: Conclusion) -> Conclusion:
        before = list(conclusion.findings)
        findings = self._at_given_levels(before)
        if exit_status(findings) == exit_status(before):
            return replace(conclusion, findings=findings)
        # The command stopped at its cause, so ignoring that does not show that the rest would have passed.
        status = exit_status(findings) or 2
        verdict = ("ready", "broken", "inconclusive")[status] if conclusion.checks else STATUS_OF_EXIT[status]
        summary = f"with these levels; when it ran, the verdict was {conclusion.verdict}"
        lead = next((finding.to_dict() for finding in findings if finding.is_error), None)
        changed = {"verdict": verdict, "cause": lead, "findings": [finding.to_dict() for finding in findings]}
        return Conclusion(
            verdict, status, summary, findings, checks=conclusion.checks, document=conclusion.document | changed
        )


def placed_like(findings: Iterable[Finding], judged: list[Finding]) -> list[Finding]:
    """Copies of the findings, each with the place in the body that its match among `judged` has, or with none."""
    placed = []
    for finding in map(copy, findings):
        match = find_match(finding, judged)
        finding.span, finding.caret = (match.span, match.caret) if match else (None, None)
        placed.append(finding)
    return placed


def find_match(finding: Finding, others: list[Finding]) -> Finding | None:
    matches = [other for other in others if (other.code, other.at) == (finding.code, finding.at)]
    return min(matches, key=lambda other: other.message != finding.message, default=None)


def _as_reported(finding: Finding, reported: Finding) -> Finding:
    finding.level, finding.layer, finding.own_fix = reported.level, reported.layer, reported.fix
    return finding


def _ending_in(outcome: str, judged: list[Finding]) -> list[Finding] | None:
    """iqprobe 0.1 kept only a single request's leading code, or "ok". None if the bytes already agree with that."""
    errors = [finding for finding in judged if finding.is_error]
    if outcome == "ok" and errors:
        return finish(judged, Rules({error.code: "warning" for error in errors if not error.untested}))
    if outcome not in CATALOG or any(error.code == outcome for error in errors):
        return None
    if any(finding.code == outcome for finding in judged):
        return finish(judged, Rules({outcome: "error"}))
    return [Finding(outcome, CATALOG[outcome].meaning, level="error")]


def _enclosing_run(path: Path) -> Path | None:
    if not path.is_dir():
        return None
    if (path / RUN_FILE).is_file():
        return path
    parent = path.parent.parent if path.parent.name == EXPERIMENTS else path.parent
    return parent if is_recording(path) and (parent / RUN_FILE).is_file() else None


def _stored_levels(about: dict[str, Any]) -> dict[str, Level]:
    stored = as_dict(about.get("levels"))
    levels: dict[str, Level] = {code: level for code, level in stored.items() if level in ("error", "warning")}
    if about.get("command") == "shrink" and (code := as_text(dig(about, "report", "code"))):
        levels[code] = "error"  # as it was in the failure file
    return levels
