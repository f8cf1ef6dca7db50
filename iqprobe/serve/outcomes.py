"""What the mock and the proxy report."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from iqprobe.core.finding import Finding, worst_status
from iqprobe.core.result import Result


@dataclass(frozen=True, slots=True)
class MockStarted:
    url: str
    recordings: int
    findings: tuple[Finding, ...] = ()
    exit_status: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {"url": self.url, "recordings": self.recordings}


@dataclass(frozen=True, slots=True)
class ProxiedExchange:
    folder: str
    method: str
    path: str
    status: int | None
    seconds: float
    result: Result | None  # only a chat request has one

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings if self.result else []

    @property
    def exit_status(self) -> int:
        return self.result.exit_status if self.result else 0

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() if self.result else {"source": self.folder, "status": self.status}


@dataclass(slots=True)
class TrafficTally:
    counts_hang_ups: bool = False  # a client that hangs up says nothing about the endpoint
    exchanges: int = 0
    statuses: Counter[int] = field(default_factory=Counter)
    codes: Counter[str] = field(default_factory=Counter)  # of each exchange's leading error
    first_failure: str | None = None

    @property
    def exit_status(self) -> int:
        return worst_status(self.statuses)

    @property
    def summary(self) -> str:
        if self.codes:
            return ", ".join(code for code, _ in self.codes.most_common())
        return "ok" if self.statuses else "nothing checked"

    def add(self, exchange: ProxiedExchange) -> None:
        self.exchanges += 1
        result = exchange.result
        if result is None:
            return
        if not self.counts_hang_ups and any(finding.code == "INTERRUPTED" for finding in result.findings):
            return
        self.statuses[result.exit_status] += 1
        if result.lead:
            self.codes[result.lead.code] += 1
        self.first_failure = self.first_failure or result.failure
