"""A template's call syntax, as a row for iqprobe.toml."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.finding import Finding, exit_status
from iqprobe.dialects.rows import dialect_to_toml
from iqprobe.dialects.table import DIALECTS
from iqprobe.templates.learn import dialect_of
from iqprobe.templates.source import ChatTemplate


@dataclass(frozen=True, slots=True)
class DialectRow:
    source: str
    toml: str | None = None  # None if no syntax could be learned
    known_as: str | None = None  # the built-in dialect that reads this syntax already
    findings: Sequence[Finding] = ()

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "ok": self.toml is not None,
            "dialect": self.known_as,
            "toml": self.toml,
            "findings": [finding.to_dict() for finding in self.findings],
        }


def learn_row(template: ChatTemplate, name: str) -> DialectRow:
    learned = dialect_of(template, always_derive=True)
    if learned is None:
        message = "the template writes no calls that can be read back"
        finding = Finding("CALL_UNREADABLE", message, level="error", fix="Run `iqprobe template audit`.")
        return DialectRow(template.source, findings=finish([finding], Rules()))
    toml = dialect_to_toml((learned.derived or learned.row)._replace(name=name))
    return DialectRow(template.source, toml, learned.row.name if learned.row.name in DIALECTS else None)
