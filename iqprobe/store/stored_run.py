"""A stored run or failure as plain values: read back, judged, and ready for any report format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result

Status = Literal["pass", "fail", "untested", "other"]  # "other" is an exchange that no verdict rests on
STATUS_OF_EXIT: dict[int, Status] = {0: "pass", 1: "fail", 2: "untested"}


class StoredCheck(NamedTuple):
    title: str
    status: str
    detail: str
    exchange: str  # the label of the exchange that decided it


@dataclass(frozen=True, slots=True)
class Conclusion:
    """What a command concluded from several exchanges."""

    verdict: str
    exit_status: int
    summary: str = ""
    findings: Sequence[Finding] = ()  # the cause first
    evidence: Sequence[str] = ()
    alternative: str = ""  # a cause that the evidence does not rule out
    checks: Sequence[StoredCheck] = ()
    facts: dict[str, str] = field(default_factory=dict)  # by label
    document: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return self.document


class TurnSummary(NamedTuple):
    conversation: int
    number: int
    sent: str  # the start of the user's message, or of the results, that the request ends with
    reply: str  # the start of the answer, or the calls
    prompt_tokens: int | None
    codes: tuple[str, ...]  # of its findings


class ExchangeSummary(NamedTuple):
    """One exchange in brief. A run may hold too many to keep their bytes in memory."""

    number: int
    label: str
    status: Status
    description: str
    code: str | None = None  # of its leading error
    http_status: int | None = None
    seconds: float | None = None
    size: int = 0  # bytes of the request and the response; 0 if they could not be read
    turn: TurnSummary | None = None  # for an exchange of an agent's traffic


@dataclass(frozen=True, slots=True)
class ExchangeDetail:
    """One exchange in full, with keys masked and signatures dropped."""

    exchange: Exchange
    result: Result  # its spans are in `exchange.body`
    request_headers: dict[str, Any]
    facts: dict[str, str]  # the server, the model and so on, by label
    assembled: dict[str, str]  # by path, the faulty texts of a stream, whose raw bytes hold only fragments
    has_dropped_signatures: bool
    recorded: Result  # of the bytes as they came. It places findings in time, and is never shown.


@dataclass(frozen=True, slots=True)
class StoredRun:
    name: str
    command: str
    time: str
    finished: bool
    verdict: str
    exit_status: int
    conclusions: list[Conclusion]
    facts: dict[str, str]
    exchanges: list[ExchangeSummary]
    examples: list[ExchangeSummary]  # the smallest exchange of each kind of failure, the commonest kind first
    details: dict[int, ExchangeDetail]  # by number: the examples, and as many others as a report has room for

    @property
    def status(self) -> Status:
        return STATUS_OF_EXIT[self.exit_status]

    @property
    def codes(self) -> Counter[str]:
        return Counter(exchange.code for exchange in self.exchanges if exchange.code)

    @property
    def conversations(self) -> dict[int, list[ExchangeSummary]]:
        """The exchanges of each, by its number."""
        grouped: dict[int, list[ExchangeSummary]] = {}
        for exchange in self.exchanges:
            if exchange.turn:
                grouped.setdefault(exchange.turn.conversation, []).append(exchange)
        return dict(sorted(grouped.items()))

    @property
    def checks(self) -> list[StoredCheck]:
        return [check for conclusion in self.conclusions for check in conclusion.checks]

    @property
    def cause(self) -> Finding | None:
        """The error to act on first. A run that passed has none, even if it recovered from one."""
        if self.exit_status == 0:
            return None
        findings = [f for c in self.conclusions if c.exit_status == self.exit_status for f in c.findings]
        if self.examples:
            findings += self.details[self.examples[0].number].result.findings
        return next((finding for finding in findings if finding.is_error), None)


def failures_first(exchanges: list[ExchangeSummary], examples: list[ExchangeSummary]) -> list[ExchangeSummary]:
    """In the order in which they deserve a report's room."""
    chosen = set(examples)
    return sorted(exchanges, key=lambda e: (e not in chosen, e.status != "fail", e.status != "untested"))
