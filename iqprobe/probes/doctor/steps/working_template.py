"""For a fault of the template, write one that works into the run. This step runs only after a failure."""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.probes.doctor.step import DoctorState, step
from iqprobe.probes.doctor.steps.connection import inspector
from iqprobe.probes.doctor.steps.other_faults import known_faults
from iqprobe.store.files import write_whole
from iqprobe.templates.source import ChatTemplate

_TEMPLATE_FILE, _MODELFILE = "chat_template.jinja", "Modelfile"
_RUN_AGAIN = (
    "To have a working template written, run `iqprobe doctor --template MODEL` with the same options, where MODEL is "
    "the model's folder, GGUF file or Hugging Face id."
)


@dataclass(frozen=True, slots=True)
class WorkingTemplate:
    codes: Sequence[str] = ()  # of the faults that it is for
    file: str | None = None  # a Jinja template, as an absolute path
    note: str = ""  # what the file is, or how to get one
    fix: str = ""  # the whole fix, for a server that takes no Jinja template
    line: tuple[int, str] | None = None  # the served template's line that causes the first finding, and its text

    def add_to(self, finding: Finding) -> None:
        """`finding` has been finished, so its advice names `file` already."""
        if finding.code not in self.codes or not finding.is_error:
            return
        if self.fix:
            finding.fix, finding.action = self.fix, None
        elif self.note and (self.file is None or self.file in finding.fix):
            finding.fix = f"{finding.fix} {self.note}"
        if self.line and finding.code == self.codes[0]:
            finding.point_at(*self.line)


@step(inspector, known_faults)
async def working_template(state: DoctorState) -> WorkingTemplate:
    reported = [finding for check in state.reported for finding in check.findings]
    errors = [finding for finding in (*reported, *state[known_faults].findings) if finding.is_error]
    faults = [finding for finding in errors if finding.layer == "template"]
    refusals_of_tools = [finding for finding in errors if finding.code == "TOOLS_NOT_ENABLED"]
    server = state[inspector]
    with suppress(CannotTest):
        if (faults or refusals_of_tools) and (modelfile := await server.server.modelfile(server.routes())):
            return _write_modelfile(state, modelfile, faults + refusals_of_tools)
        if faults and server.server.template_action(_TEMPLATE_FILE):
            return await asyncio.to_thread(_write_template, state, await _published(state), faults)
    return WorkingTemplate()


async def _published(state: DoctorState) -> ChatTemplate | None:
    server = state[inspector]
    try:
        config = await server.server.chat_template(server.routes())
        return ChatTemplate.of_config(config, "the server's template") if config else None
    except CannotTest:
        return None


def _write_template(state: DoctorState, published: ChatTemplate | None, faults: list[Finding]) -> WorkingTemplate:
    from iqprobe.templates.mend.replacement import find_replacement  # a healthy endpoint needs none of the mends

    own = state.options.template.template if state.options.template else None
    has_unusual_requests = bool(state.options.agent or state.options.own_request)
    found = find_replacement(faults[0], own, published, has_unusual_requests)
    codes = [fault.code for fault in faults]
    if found.text is None:
        return WorkingTemplate(codes, note=found.note if own else f"{found.note} {_RUN_AGAIN}".strip(), line=found.line)
    return WorkingTemplate(codes, _store(state, _TEMPLATE_FILE, found.text), found.note, line=found.line)


def _write_modelfile(state: DoctorState, modelfile: str, faults: list[Finding]) -> WorkingTemplate:
    from iqprobe.templates.mend.modelfile import with_go_template

    codes = [fault.code for fault in faults]
    if state.options.template is None:
        return WorkingTemplate(codes, note=_RUN_AGAIN)
    text = with_go_template(modelfile, state.options.template.template)
    if text is None:
        note = "iqprobe can write such a TEMPLATE only for a model that takes its tools and writes its calls as JSON."
        return WorkingTemplate(codes, note=note)
    command = shlex.join(["ollama", "create", state[inspector].model or "MODEL", "-f", _store(state, _MODELFILE, text)])
    fix = f"Run `{command}` on the server's machine. That Modelfile has the model's own template, written in Go."
    return WorkingTemplate(codes, fix=fix)


def _store(state: DoctorState, name: str, text: str) -> str:
    path = (state.client.session.run.folder / name).absolute()
    write_whole(path, text.encode("utf-8", "surrogatepass"))
    return str(path)
