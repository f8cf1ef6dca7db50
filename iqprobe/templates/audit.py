"""Audit a template: find its faults, and describe how it behaves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from iqprobe.checks.advice import FixContext, parser_flags
from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.finding import Finding, exit_status
from iqprobe.dialects.rows import dialect_to_toml
from iqprobe.dialects.table import DIALECTS
from iqprobe.prompts import parts
from iqprobe.servers.known import server_named
from iqprobe.templates import caveats
from iqprobe.templates.agent_audit import agent_caveats
from iqprobe.templates.behaviour import Behaviour, measure
from iqprobe.templates.chat_request import ChatRequest
from iqprobe.templates.faults import TemplateFaults, fault_findings, find_faults, refused_question
from iqprobe.templates.render import PLACEHOLDER_TOKENS, rendering
from iqprobe.templates.request_audit import audit_request
from iqprobe.templates.samples import Samples
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate


@dataclass(slots=True)
class Audit:
    source: str
    findings: list[Finding]
    template: ChatTemplate | None = None
    faults: TemplateFaults = field(default_factory=TemplateFaults)  # the conversations behind the errors
    behaviour: Behaviour | None = None  # None if not even a question could be rendered
    notes: Sequence[str] = ()

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    @property
    def flags(self) -> dict[str, str]:
        behaviour = self.behaviour
        return parser_flags(behaviour.dialect, behaviour.thinks) if behaviour and behaviour.dialect else {}

    def to_dict(self) -> dict[str, Any]:
        behaviour = self.behaviour
        row = behaviour.dialect if behaviour else None
        return {
            "source": self.source,
            "ok": self.exit_status == 0,
            "tested": self.exit_status != 2,
            "dialect": row.name if row else None,
            "facts": asdict(behaviour.facts) if behaviour else {},
            "findings": [finding.to_dict() for finding in self.findings],
            "flags": self.flags,
            "dialect_toml": dialect_to_toml(row) if row and row.name not in DIALECTS else None,
            "tokens": dict(self.template.tokens) if self.template else {},
            "tool_parser_type": self.template.tool_parser if self.template else None,
            "markers": _plain(behaviour.layout) if behaviour else None,
            "tools": _plain(behaviour.declarations) if behaviour else None,
            "calls": _plain(behaviour.calls) if behaviour else None,
            "switches": [_plain(switch) for switch in behaviour.switches] if behaviour else [],
            "history_rewritten": behaviour.rewrite if behaviour else None,
            "uses": behaviour.uses if behaviour else [],
            "notes": list(self.notes),
        }


def audit_sources(
    sources: Iterable[str],
    load: Callable[[str], ChatTemplate],
    sandbox: Sandbox,
    request: ChatRequest | None,
    rules: Rules,
) -> Iterator[Audit]:
    """A source that can't be loaded is reported as untested, and the others are still audited."""
    for source in sources:
        try:
            template = load(source)
        except CannotTest as error:
            yield Audit(error.source or source, finish([error.finding()], rules))
        else:
            yield audit_template(template, sandbox, request=request, rules=rules, trace=True)


def audit_template(
    template: ChatTemplate,
    sandbox: Sandbox | None = None,
    *,
    request: ChatRequest | None = None,
    rules: Rules | None = None,
    trace: bool = False,
) -> Audit:
    """With a `request`, that is audited too. With `trace`, each error is traced to its line, which takes longer.

    A template past a limit gives a finding, never an exception.
    """
    try:
        with rendering(template, sandbox, PLACEHOLDER_TOKENS) as renderer:
            audit = _examine(Samples(renderer), request, trace)
    except CannotTest as error:
        audit = Audit(template.source, [error.finding()], template)
    audit.findings = finish(audit.findings, rules or Rules(), FixContext(template.server))
    return audit


def _examine(samples: Samples, request: ChatRequest | None, trace: bool) -> Audit:
    template = samples.renderer.template
    _check_engine(samples)
    if refused := refused_question(samples):
        return Audit(template.source, [refused.finding()], template, TemplateFaults(refused=refused))
    behaviour = measure(samples)
    faults = find_faults(samples, behaviour.dialect)
    errors = dict(fault_findings(samples, faults))
    findings = list(errors.values())
    if faults.lacks(parts.USER):
        return Audit(template.source, findings, template, faults)
    findings += _caveats(samples, behaviour, faults)
    if request:
        findings += audit_request(samples.renderer, request.body, behaviour)
    if trace and errors:
        from iqprobe.templates.mend.trace import trace_errors  # a sound template needs none of the mends

        trace_errors(template, samples.renderer.sandbox, errors)
    return Audit(template.source, findings, template, faults, behaviour, request.notes if request else ())


def _caveats(samples: Samples, behaviour: Behaviour, faults: TemplateFaults) -> Iterator[Finding]:
    """A warning that would only repeat an error is left out."""
    for_agents = [] if faults.refused or faults.in_prompts else list(agent_caveats(samples))
    yield from for_agents
    if all(finding.code != "ROLE_DROPPED" for finding in for_agents):
        yield from caveats.developer_caveats(behaviour.facts)
    yield from caveats.message_caveats(samples)
    if behaviour.declarations and not faults.lacks(parts.PARAMETER):
        yield from caveats.schema_caveats(behaviour.declarations)
    if behaviour.calls is None or behaviour.calls.double_encoded or faults.refused:
        return
    if behaviour.dialect is None and not any(fault.finding.code == "TEMPLATE_CORRUPTS" for fault in faults.in_prompts):
        yield caveats.unreadable_calls(samples)
    yield from caveats.call_caveats(samples, behaviour)


def _check_engine(samples: Samples) -> None:
    """A server's own Jinja may allow what the sandbox forbids, so a crash here does not prove a crash there."""
    template = samples.renderer.template
    server = server_named(template.server)
    if server.has_own_jinja and (error := samples.error(samples.tool_loop())) and not error.refused:
        raise BadInput(
            f"{template.source}: Python's Jinja fails on this template at {error}",
            f"{server.title} has its own Jinja, which may accept it. `iqprobe doctor` tests the server itself.",
        )


def _plain(value: Any) -> Any:
    return {key: _plain(member) for key, member in value._asdict().items()} if hasattr(value, "_asdict") else value
