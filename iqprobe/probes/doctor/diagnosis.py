"""What doctor found, and which finding is the cause."""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from iqprobe.agents.configuration import Configuration
from iqprobe.core.ci_case import CiCase
from iqprobe.core.code import Layer, Level
from iqprobe.core.finding import Finding
from iqprobe.core.result import Result
from iqprobe.prompts.faults import PromptFault
from iqprobe.store.failures import Seen

Status = Literal["pass", "fail", "skipped", "inconclusive"]
Verdict = Literal["ready", "broken", "inconclusive"]
_EXIT_STATUS = {"ready": 0, "broken": 1, "inconclusive": 2}
_GATEWAY_CHANGES_IT = "the gateway changes the request or the reply on the way"
_SUITE = "iqprobe.doctor"


class Ability(NamedTuple):
    """Something that an agent can do without."""

    name: str
    works: bool | None  # None if it could not be told
    detail: str = ""
    run: str | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """The result of one step. The runner adds its name and title."""

    status: Status
    detail: str = ""
    run: str | None = None  # the exchange that decided it
    findings: tuple[Finding, ...] = ()  # the one to act on first leads
    evidence: tuple[str, ...] = ()
    alternative: str | None = None  # a cause that the evidence does not rule out
    is_symptom: bool = False  # a later step may yet explain this failure
    replaces_cause: bool = False  # it shows that an earlier failure is not what it seemed
    result: Result | None = None  # the one request that reproduces the failure
    seen: Seen | None = None  # how often that request failed, if it was sampled
    replies: tuple[Result, ...] = ()  # those that an agent would have had to use
    abilities: tuple[Ability, ...] = ()
    name: str = ""
    title: str = ""

    @property
    def lead(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.is_error), None)

    def noting(self, *lines: str) -> "Check":
        return replace(self, evidence=(*self.evidence, *lines))

    def with_replies(self, *replies: Result) -> "Check":
        return replace(self, replies=(*self.replies, *replies))

    def as_symptom(self, is_symptom: bool = True) -> "Check":
        return replace(self, is_symptom=is_symptom)

    def amended(self, *, layer: Layer | None = None, fix: str = "", level: Level | None = None) -> "Check":
        """With another layer, fix or level for its first finding."""
        first, *others = self.findings
        return replace(self, findings=(amended(first, layer=layer, fix=fix, level=level), *others))

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "status": self.status, "run": self.run, "title": self.title, "detail": self.detail}


SKIPPED = Check("skipped")
TOO_LITTLE_SHOWN = Check("skipped", "the endpoint shows too little to tell")


def amended(
    finding: Finding, *, layer: Layer | None = None, fix: str = "", level: Level | None = None, message: str = ""
) -> Finding:
    """A changed copy. Several steps may hold the same reply, so its own findings stay as they are."""
    changed = copy(finding)
    changed.layer, changed.level = layer or finding.layer, level or finding.level
    changed.own_fix, changed.message = fix or finding.own_fix, message or finding.message
    return changed


def gateway_fault(finding: Finding, what: str) -> Finding:
    fix = (
        f"The template renders {what}, so the chat route loses it on the way there. "
        "Bypass any gateway, or make it forward the request whole."
    )
    return amended(finding, layer="transport", fix=fix)


def failed(finding: Finding, run: str | None, *evidence: str, alternative: str | None = None) -> Check:
    """A fault that only an experiment shows."""
    return Check("fail", run=run, findings=(finding,), evidence=evidence, alternative=alternative)


def failed_request(result: Result, *evidence: str) -> Check:
    """A fault that one request shows."""
    findings = sorted(result.findings, key=lambda finding: finding is not result.lead)
    return Check("fail" if result.tested else "inconclusive", "", result.run, tuple(findings), evidence, result=result)


def failed_prompt(fault: PromptFault) -> Check:
    return failed(fault.finding, fault.prompt.run, fault.evidence)


def not_proven(message: str, run: str | None, *evidence: str) -> Check:
    return Check("inconclusive", "", run, (Finding("NOT_PROVEN", message),), evidence, is_symptom=True)


def deciding_check(checks: Sequence[Check]) -> Check | None:
    return min((check for check in checks if check.lead), key=_precedence, default=None)


def _precedence(check: Check) -> tuple[bool, ...]:
    """The first of these that holds decides."""
    lead = check.lead
    assert lead
    stopped_the_test = lead.untested and not check.is_symptom
    is_fault = not lead.untested and lead.layer != "model"
    is_named_fault = is_fault and not lead.has_tag("cause_unknown")
    is_proven_fault = is_named_fault and not check.is_symptom
    # The model is blamed last, after even an open doubt.
    order = (check.replaces_cause, stopped_the_test, is_proven_fault, is_named_fault, is_fault, lead.untested)
    return tuple(not holds for holds in order)


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True, slots=True)
class UpstreamTest:
    """How the failed step went on the server behind a gateway."""

    url: str
    model: str | None = None
    protocol: str | None = None
    run: str | None = None
    at_fault: Literal["gateway", "server"] | None = None  # None if that could not be told


@dataclass(frozen=True, slots=True)
class AgentOutlook:
    """What speaks against an agent that was not tested."""

    agent: str
    is_ruled_out: bool
    reason: str


@dataclass(frozen=True, slots=True)
class Diagnosis:
    verdict: Verdict
    cause: Finding | None = None
    evidence: Sequence[str] = ()
    alternative: str | None = None
    findings: Sequence[Finding] = ()  # each code once, the cause first
    checks: Sequence[Check] = ()
    abilities: Sequence[Ability] = ()
    run: str | None = None
    failure: str | None = None
    server: str | None = None
    server_version: str | None = None
    gateway: str | None = None
    upstream: UpstreamTest | None = None
    model: str | None = None
    protocol: str | None = None
    context: int | None = None  # tokens, as the server reports it
    prompt: str | None = None  # rendered for one fixed conversation
    prompt_tokens: int | None = None  # of the control request, if its prompt can't be seen and the count is trusted
    left_out: Sequence[str] = ()  # the checks that --quick did not run
    requests: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    agent: str | None = None  # if it is set, the verdict is that agent's
    configuration: Configuration | None = None  # points that agent at the endpoint
    agent_outlooks: Sequence[AgentOutlook] = ()

    @classmethod
    def of_checks(cls, checks: Sequence[Check], **facts: Any) -> "Diagnosis":
        abilities = [ability for check in checks for ability in check.abilities]
        deciding = deciding_check(checks)
        cause = deciding.lead if deciding else None
        findings = _distinct_findings(checks, cause)
        if deciding and cause:
            verdict: Verdict = "inconclusive" if cause.untested else "broken"
            alternative = deciding.alternative or (_GATEWAY_CHANGES_IT if cause.is_in_doubt else None)
            return cls(verdict, cause, deciding.evidence, alternative, findings, checks, abilities, **facts)
        verdict = "inconclusive" if any(check.status == "inconclusive" for check in checks) else "ready"
        return cls(verdict, findings=findings, checks=checks, abilities=abilities, **facts)

    @property
    def exit_status(self) -> int:
        return _EXIT_STATUS[self.verdict]

    def to_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "verdict": self.verdict,
            "cause": self.cause.to_dict() if self.cause else None,
            "evidence": list(self.evidence),
            "alternative": self.alternative,
            "findings": [finding.to_dict() for finding in self.findings],
            "checks": [check.to_dict() for check in self.checks],
            "abilities": [ability._asdict() for ability in self.abilities],
            "run": self.run,
            "failure": self.failure,
            "server": self.server,
            "server_version": self.server_version,
            "gateway": self.gateway,
            "upstream": asdict(self.upstream) if self.upstream else None,
            "model": self.model,
            "protocol": self.protocol,
            "context": self.context,
            "prompt": self.prompt,
            "prompt_tokens": self.prompt_tokens,
            "left_out": list(self.left_out),
            "requests": self.requests,
            "usage": {"prompt_tokens": self.usage.prompt_tokens, "completion_tokens": self.usage.completion_tokens},
            "seconds": self.seconds,
            "configuration": asdict(self.configuration) if self.configuration else None,
            "agent_outlooks": [asdict(outlook) for outlook in self.agent_outlooks],
        }

    def ci_cases(self) -> list[CiCase]:
        """An ability that doesn't work is skipped, since it fails no build."""
        suite, cases = f"{_SUITE}.{self.agent}" if self.agent else _SUITE, []
        for check in self.checks:
            notes = [f"Evidence: {line}" for line in check.evidence]
            if check.alternative:
                notes.append(f"Or else: {check.alternative}")
            is_skipped = check.status != "pass"
            cases.append(CiCase(suite, check.name, check.findings, check.title, skipped=is_skipped, notes=notes))
        for ability in self.abilities:
            cases.append(CiCase(suite, f"optional: {ability.name}", [], ability.detail, skipped=not ability.works))
        return cases


def _distinct_findings(checks: Sequence[Check], cause: Finding | None) -> list[Finding]:
    found = [finding for check in checks for finding in check.findings]
    replies = (reply for check in checks for reply in check.replies)
    found += [finding for reply in replies for finding in reply.findings if not finding.is_error]
    first: dict[str, Finding] = {}
    for finding in sorted(found, key=lambda finding: (finding is not cause, not finding.is_error)):
        first.setdefault(finding.code, finding)
    return list(first.values())
