"""What the doctor found, and which finding is the cause."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.result import Result

Status = Literal["pass", "fail", "skipped", "inconclusive"]
Verdict = Literal["ready", "broken", "inconclusive"]
_EXIT_STATUS = {"ready": 0, "broken": 1, "inconclusive": 2}


@dataclass(slots=True)
class Check:
    status: Status
    detail: str = ""
    run: str | None = None  # the exchange that decided it
    findings: list[Finding] = field(default_factory=list)  # the one to act on first leads
    evidence: list[str] = field(default_factory=list)
    alternative: str | None = None  # a cause that the evidence does not rule out
    symptom: bool = False  # something further up the ladder may yet explain this failure
    result: Result | None = None  # the one request that reproduces the failure
    name: str = ""
    title: str = ""

    @property
    def lead(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.is_error), None)

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "status": self.status, "run": self.run, "title": self.title, "detail": self.detail}


def failed(finding: Finding, run: str | None, *evidence: str, alternative: str | None = None) -> Check:
    """A fault that only an experiment shows."""
    return Check("fail", run=run, findings=[finding], evidence=[*evidence], alternative=alternative)


def failed_request(result: Result, *evidence: str, symptom: bool = False) -> Check:
    status: Status = "fail" if result.tested else "inconclusive"
    return Check(status, "", result.run, [*result.findings], [*evidence], symptom=symptom, result=result)


def _rank(check: Check) -> int:
    """What stopped the test, a proven fault, a symptom, an error that says little, an open doubt; last, the model."""
    lead = check.lead
    assert lead
    if lead.untested:
        return 4 if check.symptom else 0
    if lead.layer == "model":
        return 5
    return 3 if lead.code == "ERROR_IN_BODY" else 2 if check.symptom else 1


class Ability(NamedTuple):
    name: str
    works: bool | None  # None if it could not be told
    detail: str = ""
    run: str | None = None


@dataclass(slots=True)
class Diagnosis:
    run: str | None
    checks: list[Check] = field(default_factory=list)
    abilities: list[Ability] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    server: str | None = None
    model: str | None = None
    protocol: str | None = None
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0

    @property
    def deciding(self) -> Check | None:
        return min((check for check in self.checks if check.lead), key=_rank, default=None)

    @property
    def cause(self) -> Finding | None:
        return self.deciding.lead if self.deciding else None

    @property
    def verdict(self) -> Verdict:
        if self.cause:
            return "inconclusive" if self.cause.untested else "broken"
        return "inconclusive" if any(check.status == "inconclusive" for check in self.checks) else "ready"

    @property
    def exit_status(self) -> int:
        return _EXIT_STATUS[self.verdict]

    @property
    def findings(self) -> list[Finding]:
        """Each code once, the cause first."""
        found = [finding for check in self.checks for finding in check.findings] + self.warnings
        first: dict[str, Finding] = {}
        for finding in sorted(found, key=lambda finding: (finding is not self.cause, not finding.is_error)):
            first.setdefault(finding.code, finding)
        return list(first.values())

    def to_dict(self) -> dict[str, Any]:
        deciding = self.deciding
        return {
            "verdict": self.verdict,
            "cause": self.cause.to_dict() if self.cause else None,
            "evidence": deciding.evidence if deciding else [],
            "alternative": deciding.alternative if deciding else None,
            "findings": [finding.to_dict() for finding in self.findings],
            "checks": [check.to_dict() for check in self.checks],
            "abilities": [ability._asdict() for ability in self.abilities],
            "run": self.run,
            "failure": deciding.result.failure if deciding and deciding.result else None,
            "server": self.server,
            "model": self.model,
            "protocol": self.protocol,
            "requests": self.requests,
            "usage": {"prompt_tokens": self.prompt_tokens, "completion_tokens": self.completion_tokens},
            "seconds": self.seconds,
        }
