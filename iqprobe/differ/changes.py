"""The values that a comparison gives."""

from dataclasses import dataclass, field
from typing import Any, Literal

from iqprobe.core.ci_case import CiCase
from iqprobe.core.finding import Finding

Kind = Literal["added", "removed", "type", "length", "moved", "value"]
_LISTED = 10


@dataclass(slots=True)
class Change:
    """`before` and `after` are values, or for `type`, `length` and `moved` the types, lengths and places."""

    path: str
    change: Kind
    before: Any
    after: Any
    structural: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "change": self.change,
            "before": self.before,
            "after": self.after,
            "structural": self.structural,
        }


def describe_changes(changes: list[Change]) -> str:
    listed = ", ".join(change.path for change in changes[:_LISTED])
    return f"these differ: {listed}" + (f", and {len(changes) - _LISTED:,} more" if changes[_LISTED:] else "")


@dataclass(slots=True)
class Diff:
    """How two responses, A and B, differ in their fields and in what iqprobe reads from them."""

    changes: list[Change] = field(default_factory=list)
    values: bool = False  # values were compared too
    same_parser: bool = True  # both are read in the same way, and no field that a parser reads has changed its shape
    note: str = ""  # what to know about the two inputs beyond their fields
    reasons: list[str] = field(default_factory=list)  # each way in which they are read differently, as a sentence
    evidence: list[str] = field(default_factory=list)  # if there is none: what they have in common, as sentences
    findings: list[Finding] = field(default_factory=list)  # the errors of only one, or what prevents a comparison
    tested: bool = True  # false if the two say too little to be called the same or different
    path: str | None = None  # the only part whose fields were compared
    sources: tuple[str, str] = ("A", "B")

    @property
    def same(self) -> bool:
        return self.tested and self.same_parser and not any(self.values or c.structural for c in self.changes)

    @property
    def exit_status(self) -> int:
        if not self.tested:
            return 2
        return 0 if self.same else 1

    def ci_cases(self) -> list[CiCase]:
        findings = self.findings
        if self.exit_status == 1:
            findings = [Finding("RUNS_DIFFER", " ".join(self.reasons) or describe_changes(self.changes)), *findings]
        elif not (self.tested or findings):
            findings = [Finding("NOT_PROVEN", self.note)]
        return [CiCase("iqprobe.diff", " and ".join(self.sources), findings)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "same": self.same,
            "changes": [change.to_dict() for change in self.changes],
            "same_parser": self.same_parser,
            "tested": self.tested,
            "reasons": self.reasons,
            "evidence": self.evidence,
            "findings": [finding.to_dict() for finding in self.findings],
        }
