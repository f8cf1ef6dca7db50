"""The outcome of rendering the user's own request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.finding import Finding, exit_status
from iqprobe.templates.chat_request import ChatRequest
from iqprobe.templates.render import Renderer, RenderError, rendering
from iqprobe.templates.source import ChatTemplate


@dataclass(frozen=True, slots=True)
class RenderedRequest:
    source: str
    prompt: str = ""
    notes: Sequence[str] = ()  # why the prompt may differ from a server's
    error: RenderError | None = None
    findings: Sequence[Finding] = ()

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "ok": self.error is None,
            "prompt": None if self.error else self.prompt,
            "findings": [finding.to_dict() for finding in self.findings],
            "notes": list(self.notes),
        }


def render_prompt(template: ChatTemplate, request: ChatRequest, variables: Mapping[str, Any]) -> RenderedRequest:
    with rendering(template) as renderer:
        return render_with(renderer, request, variables)


def render_with(renderer: Renderer, request: ChatRequest, variables: Mapping[str, Any]) -> RenderedRequest:
    source, notes = renderer.template.source, list(request.notes)
    try:
        prompt = renderer.render_request(request.body, variables)
    except RenderError as error:
        findings = finish([error.finding("given this request")], Rules())
        return RenderedRequest(source, notes=notes, error=error, findings=findings)
    for name in renderer.missing_tokens(request.body.get("tools") is not None):
        if name not in variables:
            notes.append(f"The source gives no {name}, so it is left empty; --var {name}=TEXT sets it.")
    return RenderedRequest(source, prompt, notes)
