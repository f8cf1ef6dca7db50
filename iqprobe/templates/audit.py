"""Audit a template: measure how it behaves, and rank what that will do to its user."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from iqprobe.checks.advice import parser_flags
from iqprobe.checks.case import Rules
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.finding import Finding, exit_status
from iqprobe.dialects.rows import dialect_to_toml
from iqprobe.dialects.table import DIALECTS
from iqprobe.templates.behaviour import Behaviour, measure
from iqprobe.templates.faults import find_faults
from iqprobe.templates.own_request import audit_request
from iqprobe.templates.render import rendering
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.scene import QUESTION, STAND_INS, Scene
from iqprobe.templates.source import ChatTemplate

# Within a level, the worst first: what stops every request, then every tool loop, then only some.
_HARM = (
    *("TEMPLATE_ERROR", "PROMPT_IGNORED", "GENERATION_PROMPT_MISSING", "TOOLS_IGNORED", "TOOL_RESULT_DROPPED"),
    *(
        "TOOL_CALL_DROPPED",
        "TEMPLATE_CORRUPTS",
        "DIALECT_MISMATCH",
        "FIELD_NOT_RENDERED",
        "PARAMETER_UNSAFE",
        "CALL_UNREADABLE",
    ),
    *("SCHEMA_PART_LOST", "TEMPLATE_REFUSES", "ROLE_DROPPED", "TEMPLATE_DOUBLE_ENCODES", "PARALLEL_CALL_DROPPED"),
    *("STRING_ARGUMENTS_BREAK", "NULL_CONTENT_BREAKS"),
)


@dataclass(slots=True)
class Audit:
    source: str
    findings: list[Finding] = field(default_factory=list)  # the most harmful first
    template: ChatTemplate | None = None
    behaviour: Behaviour | None = None  # None if not even a question could be rendered

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    @property
    def flags(self) -> dict[str, str]:
        seen = self.behaviour
        return parser_flags(seen.dialect, seen.thinks) if seen and seen.dialect else {}

    def to_dict(self) -> dict[str, Any]:
        seen = self.behaviour
        row = seen.dialect if seen else None
        return {
            "source": self.source,
            "ok": self.exit_status == 0,
            "tested": self.exit_status != 2,
            "dialect": row.name if row else None,
            "facts": asdict(seen.facts) if seen else {},
            "findings": [finding.to_dict() for finding in self.findings],
            "flags": self.flags,
            "dialect_toml": dialect_to_toml(row) if row and row.name not in DIALECTS else None,
            "tokens": dict(self.template.tokens) if self.template else {},
            "tool_parser_type": self.template.tool_parser if self.template else None,
            "markers": _plain(seen.layout) if seen else None,
            "tools": _plain(seen.declarations) if seen else None,
            "calls": _plain(seen.calls) if seen else None,
            "switches": [_plain(switch) for switch in seen.switches] if seen else [],
            "history_rewritten": seen.rewrite if seen else None,
            "uses": seen.uses if seen else [],
        }


def audit_template(
    template: ChatTemplate,
    sandbox: Sandbox | None = None,
    *,
    request: Mapping[str, Any] | None = None,
    rules: Rules | None = None,
) -> Audit:
    """With a `request`, that is audited too. A template past a limit gives a finding, never an exception."""
    audit = Audit(template.source, template=template)
    try:
        with rendering(template, sandbox, STAND_INS) as renderer:
            _examine(Scene(renderer), audit, request)
    except CannotTest as error:
        return Audit(template.source, [error.finding()], template)
    for finding in audit.findings:
        finding.level = rules.levels.get(finding.code, finding.level) if rules else finding.level
    audit.findings.sort(key=lambda finding: (not finding.is_error, _HARM.index(finding.code)))
    return audit


def _examine(scene: Scene, audit: Audit, request: Mapping[str, Any] | None) -> None:
    _check_engine(scene)
    prompt = scene.show(scene.opening)
    prompt = scene.show(scene.opening, None) if prompt is None else prompt
    if scene.error:
        audit.findings.append(scene.error.finding("given one user message"))
    elif QUESTION not in (prompt or ""):
        text = next(iter(scene.renderer.template.texts.values())).strip()
        why = f": the whole template is the text {text!r}" if len(text) < 200 and "{" not in text else ""
        audit.findings.append(Finding("PROMPT_IGNORED", f"the user's message never reaches the prompt{why}"))
    else:
        audit.behaviour = measure(scene)
        audit.findings += find_faults(scene, audit.behaviour)
        if request is not None:
            audit.findings += audit_request(scene.renderer, request, audit.behaviour)


def _check_engine(scene: Scene) -> None:
    """llama.cpp's own Jinja allows what the sandbox forbids, so a crash here may be none there."""
    template = scene.renderer.template
    if template.server == "llama.cpp" and scene.show(scene.loop()) is None and scene.error and not scene.error.refused:
        raise BadInput(
            f"{template.source}: Python's Jinja fails on this template at {scene.error}",
            "llama.cpp has its own Jinja, which may accept it. `iqprobe doctor` tests the server itself.",
        )


def _plain(value: Any) -> Any:
    return {key: _plain(member) for key, member in value._asdict().items()} if hasattr(value, "_asdict") else value
