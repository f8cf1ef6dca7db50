"""What changed between two runs of doctor, or between a baseline and a run."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.ci_case import CiCase
from iqprobe.core.finding import Finding, worst_status
from iqprobe.core.jsontext import clip
from iqprobe.store.baselines import Snapshot

_FACTS = ("server", "server_version", "model", "protocol", "context")
# A date in a hidden template can change the count by this much from one day to the next.
_DATE_TOKENS = 3
_MOST_LINES = 40


@dataclass(frozen=True, slots=True)
class Difference:
    what: str
    before: Any
    after: Any
    lines: Sequence[str] = ()  # of the rendered prompt, as a unified diff

    def __str__(self) -> str:
        return f"{self.what}: {_in_words(self.before)} → {_in_words(self.after)}"


@dataclass(frozen=True, slots=True)
class Subject:
    """One endpoint with one agent."""

    endpoint: str
    agent: str
    differences: list[Difference]
    findings: list[Finding]
    checks_compared: int

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.endpoint, self.agent]))

    @property
    def exit_status(self) -> int:
        return worst_status(2 if each.untested else 1 for each in self.findings if each.is_error)


@dataclass(frozen=True, slots=True)
class DoctorComparison:
    sources: tuple[str, str]
    subjects: list[Subject]

    @property
    def findings(self) -> list[Finding]:
        return [finding for subject in self.subjects for finding in subject.findings]

    @property
    def exit_status(self) -> int:
        return worst_status(subject.exit_status for subject in self.subjects)

    def to_dict(self) -> dict[str, Any]:
        changes = [
            {"endpoint": subject.endpoint or None, "agent": subject.agent or None, **asdict(difference)}
            for subject in self.subjects
            for difference in subject.differences
        ]
        status, findings = self.exit_status, [finding.to_dict() for finding in self.findings]
        return {"same": status == 0, "tested": status != 2, "changes": changes, "findings": findings}

    def ci_cases(self) -> list[CiCase]:
        return [
            CiCase("iqprobe.diff", subject.name or "doctor", subject.findings, notes=_notes(subject))
            for subject in self.subjects
        ]


def compare_snapshots(
    before: Sequence[Snapshot], after: Sequence[Snapshot], sources: tuple[str, str], rules: Rules
) -> DoctorComparison:
    old, new = _by_key(before, after), _by_key(after, before)
    subjects = [_compare(key, old.get(key), new.get(key), sources, rules) for key in old | new]
    return DoctorComparison(sources, subjects)


def _by_key(snapshots: Sequence[Snapshot], others: Sequence[Snapshot]) -> dict[tuple[str, str], Snapshot]:
    """If each side has one endpoint, those two are compared, whatever their names."""
    has_one_each = all(len({each.endpoint for each in side}) == 1 for side in (snapshots, others))
    return {("", each.agent) if has_one_each else each.key: each for each in snapshots}


def _compare(
    key: tuple[str, str], before: Snapshot | None, after: Snapshot | None, sources: tuple[str, str], rules: Rules
) -> Subject:
    for snapshot, source in zip((before, after), sources, strict=True):
        if snapshot is None or snapshot.verdict == "inconclusive":
            why = f"is inconclusive ({snapshot.cause})" if snapshot else "does not have it"
            finding = Finding("NOT_PROVEN", f"there is nothing to compare, since {source} {why}", fix="Test it again.")
            return Subject(*key, [], [finding], 0)
    assert before and after
    differences = [*_verdict_and_checks(before, after), *_facts(before, after), *_prompt(before, after)]
    findings = []
    if differences:
        findings.append(Finding("RUNS_DIFFER", clip("; ".join(map(str, differences)), 600)))
    return Subject(*key, differences, finish(findings, rules), len(before.checks.keys() & after.checks.keys()))


def _verdict_and_checks(before: Snapshot, after: Snapshot) -> Iterator[Difference]:
    verdicts = [f"{each.verdict} {each.cause}".strip() for each in (before, after)]
    if verdicts[0] != verdicts[1]:
        yield Difference("verdict", *verdicts)
    for name, old in before.checks.items():
        new = after.checks.get(name, old)
        # A broken endpoint's later checks are not reached, which is no change of their own.
        is_unreached = any(each.verdict != "ready" and each.checks.get(name) == "skipped" for each in (before, after))
        if old != new and not is_unreached:
            yield Difference(f"check {name}", old, new)
    if (
        before.verdict == after.verdict
        and before.checks.keys() == after.checks.keys()
        and before.warnings != after.warnings
    ):
        yield Difference("warnings", before.warnings, after.warnings)
    for name, worked in before.abilities.items():
        works = after.abilities.get(name)
        if None not in (worked, works) and worked != works:
            yield Difference(f"ability {name}", worked, works)


def _facts(before: Snapshot, after: Snapshot) -> Iterator[Difference]:
    for name in _FACTS:
        old, new = getattr(before, name), getattr(after, name)
        if None not in (old, new) and old != new:
            yield Difference(name.replace("_", " "), old, new)


def _prompt(before: Snapshot, after: Snapshot) -> Iterator[Difference]:
    if before.prompt_digest and after.prompt_digest:
        if before.prompt_digest != after.prompt_digest:
            lines = _changed_lines(before.prompt, after.prompt) if before.prompt and after.prompt else []
            yield Difference("rendered prompt", before.prompt_digest, after.prompt_digest, lines)
    elif (
        before.prompt_tokens and after.prompt_tokens and abs(before.prompt_tokens - after.prompt_tokens) > _DATE_TOKENS
    ):
        yield Difference("prompt tokens", before.prompt_tokens, after.prompt_tokens)


def _changed_lines(before: str, after: str) -> list[str]:
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), n=0, lineterm="")
    _, _, *hunks = lines
    return [clip(line, 400) for line in hunks if not line.startswith("@@")][:_MOST_LINES]


def _notes(subject: Subject) -> list[str]:
    return [line for difference in subject.differences for line in difference.lines]


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "works" if value else "does not work"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return f"{value:,}" if isinstance(value, int) else str(value)
