"""What a loop reports: each turn as it ends, and then a summary."""

from dataclasses import asdict, dataclass, field
from typing import Any

from iqprobe.core.ci_case import CiCase
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result


@dataclass(slots=True)
class HistoryFacts:
    """The conversation that a turn sent, and the round of calls and results that it ends with, if any."""

    messages: int
    trimmed: int
    calls: int = 0
    results: int = 0
    call_kept: bool | None = None
    result_role: str | None = None
    role_rendered: bool | None = None  # known only with a template
    context_tokens: int = 0
    estimated: bool = True  # false if the server counted the tokens


@dataclass(slots=True)
class LoopTurn:
    number: int
    result: Result
    history: HistoryFacts
    goes_on: bool = False
    recovered: list[str] = field(default_factory=list)  # the codes of the errors that the loop got past
    sent_back: bool = False  # the model is told what was wrong

    @property
    def findings(self) -> list[Finding]:
        return self.result.findings

    @property
    def exit_status(self) -> int:
        return self.result.exit_status

    def to_dict(self) -> dict[str, Any]:
        document = self.result.to_dict() | {"turn": self.number, "history": asdict(self.history)}
        if self.goes_on:
            document |= {"recovered": self.recovered, "sent_back": self.sent_back}
        return document


@dataclass(frozen=True, slots=True)
class LoopSummary:
    turns: list[LoopTurn]
    result_used: bool | None  # None if no result held the random value, or no answer came
    requests: int
    run: str

    @property
    def last(self) -> Result:
        return self.turns[-1].result

    @property
    def findings(self) -> list[Finding]:
        return [finding for turn in self.turns for finding in turn.findings]

    @property
    def exit_status(self) -> int:
        return self.last.exit_status

    @property
    def recovered(self) -> list[str]:
        return list(dict.fromkeys(code for turn in self.turns for code in turn.recovered))

    def ci_cases(self) -> list[CiCase]:
        return [CiCase("iqprobe.loop", f"turn {turn.number}", turn.findings) for turn in self.turns]

    def to_dict(self) -> dict[str, Any]:
        last = self.last
        summary = {
            "ok": last.ok,
            "tested": last.tested,
            "turns": len(self.turns),
            "calls": sum(len(turn.result.calls) for turn in self.turns),
            "answer": last.text if last.ok else None,
            "result_used": self.result_used,
            "recovered": self.recovered,
            "cause": last.lead.to_dict() if last.lead else None,
            "findings": [finding.to_dict() for finding in self.findings],
            "requests": self.requests,
            "run": self.run,
            "failure": last.failure,
        }
        return {"summary": summary}
