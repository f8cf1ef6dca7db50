"""The outcome of a bulk run as a whole."""

from dataclasses import dataclass
from typing import Any

from iqprobe.core.ci_case import CiCase
from iqprobe.core.finding import Finding
from iqprobe.probes.bulk.job import Gate
from iqprobe.probes.bulk.tally import Tally


@dataclass(frozen=True, slots=True)
class BulkSummary:
    tally: Tally
    gate: Gate
    run: str | None
    sent: int = 0  # HTTP requests, by this process
    interrupted: bool = False
    unproven: Finding | None = None  # why tries that passed the gate are still too few for a pass

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 2
        status = self.gate.status(self.tally)
        return 2 if status == 0 and self.unproven else status

    @property
    def findings(self) -> list[Finding]:
        """An example of each code that keeps the run from passing."""
        tally, status = self.tally, self.exit_status
        if status == 0:
            return []
        codes = [code for code in tally.rates if code in tally.error_codes] if status == 1 else tally.untested_codes
        found = [tally.examples[code].finding for code in codes if code in tally.examples]
        return found or [self.unproven or Finding("INTERRUPTED", "the run was stopped before every request was sent")]

    @property
    def can_be_resumed(self) -> bool:
        """An input that can't be read would be just as unreadable the next time."""
        return self.run is not None and self.tally.untested > self.tally.untested_codes["BAD_INPUT"]

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.tally.to_dict() | {"passed": self.exit_status == 0, "sent": self.sent, "run": self.run}}

    def ci_cases(self) -> list[CiCase]:
        tally = self.tally
        counts = f"{tally.ok:,} passed, {tally.failed:,} failed, {tally.untested:,} untested"
        notes = [f"{code} in {rate.hits:,} of {rate.of:,}" for code, rate in tally.rates.items()]
        return [CiCase("iqprobe.rates", "failure rate", self.findings, counts, notes=notes)]
