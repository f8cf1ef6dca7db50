"""Read a diagnosis back from the report that its run keeps."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field

from iqprobe.agents.configuration import Configuration
from iqprobe.core.finding import Finding
from iqprobe.core.shapes import read_shape
from iqprobe.probes.doctor.diagnosis import (
    Ability,
    AgentOutlook,
    Check,
    Diagnosis,
    Status,
    UpstreamTest,
    Usage,
    Verdict,
)


class _StoredCheck(Struct):
    name: str
    status: Status
    title: str = ""
    detail: str = ""
    run: str | None = None


class _StoredAbility(Struct):
    name: str
    works: bool | None
    detail: str = ""
    run: str | None = None


class _Report(Struct):
    verdict: Verdict
    cause: dict[str, Any] | None = None
    evidence: list[str] = []
    alternative: str | None = None
    findings: list[dict[str, Any]] = []
    checks: list[_StoredCheck] = []
    abilities: list[_StoredAbility] = []
    run: str | None = None
    failure: str | None = None
    server: str | None = None
    server_version: str | None = None
    gateway: str | None = None
    upstream: UpstreamTest | None = None
    model: str | None = None
    protocol: str | None = None
    context: int | None = None
    prompt: str | None = None
    prompt_tokens: int | None = None
    left_out: list[str] = []
    requests: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    agent: str | None = None
    configuration: Configuration | None = None
    agent_outlooks: list[AgentOutlook] = []


def read_diagnosis(report: Any, source: Path) -> Diagnosis:
    """The reverse of `Diagnosis.to_dict`. The stored verdict stands: nothing is judged again."""
    stored = read_shape(report, _Report, source)
    cause = Finding.from_dict(stored.cause) if stored.cause else None
    findings = [cause if cause and each == stored.cause else Finding.from_dict(each) for each in stored.findings]
    fields: dict[str, Any] = {name: getattr(stored, name) for name in _Report.__struct_fields__}
    fields["checks"] = [Check(c.status, c.detail, c.run, name=c.name, title=c.title) for c in stored.checks]
    fields["abilities"] = [Ability(a.name, a.works, a.detail, a.run) for a in stored.abilities]
    fields["cause"], fields["findings"] = cause, findings
    return Diagnosis(**fields)
