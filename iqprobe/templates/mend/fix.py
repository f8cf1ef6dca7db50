"""`template fix`: mend a template, audit the result, and write it."""

import os
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from difflib import unified_diff
from pathlib import Path
from typing import Any, NamedTuple

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core import limits
from iqprobe.core.action import Action
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import Finding, exit_status
from iqprobe.servers.known import SERVERS
from iqprobe.store.files import write_atomically
from iqprobe.templates.audit import audit_template
from iqprobe.templates.mend.engines import unportable
from iqprobe.templates.mend.known import reason_not_mended
from iqprobe.templates.mend.measurement import Fault, Rendered
from iqprobe.templates.mend.search import AppliedMend, Mended, Search
from iqprobe.templates.mend.tags import Source
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import DEFAULT, ChatTemplate
from iqprobe.templates.sources.model_files import CONFIG_FILE, JINJA_FILE, PROCESSOR_FILE


class Example(NamedTuple):
    """A conversation that showed a fault, as it was rendered and as it is now."""

    fault: Fault
    after: Rendered


@dataclass(frozen=True, slots=True)
class MendedTemplate:
    source: str
    text: str
    mended: Mended
    findings: list[Finding]  # what is still wrong; their lines are those of `text`
    example: Example | None

    @property
    def fixed_codes(self) -> list[str]:
        codes = [applied.code for applied in self.mended.applied]
        return list(dict.fromkeys([*codes, *(fault.finding.code for fault in self.mended.removed)]))

    @property
    def unchanged_prompts(self) -> int:
        return len(self.mended.unchanged)

    def diff(self, output: str) -> list[str]:
        old, new = (text.split("\n") for text in (self.mended.original, self.mended.draft.text))
        return list(unified_diff(old, new, self.source, output, n=1, lineterm=""))

    def write(self, path: Path) -> None:
        """It is not masked, since a template must keep every byte."""
        write_atomically(path, self.text.encode("utf-8", "surrogatepass"))


@dataclass(frozen=True, slots=True)
class TemplateFix:
    template: MendedTemplate
    output: Path

    @property
    def findings(self) -> list[Finding]:
        return self.template.findings

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    @property
    def actions(self) -> dict[str, Action]:
        """How each server is given the file."""
        path = str(self.output.absolute())
        return {name: action for name, server in SERVERS.items() if (action := server.template_action(path))}

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.template.source,
            "output": str(self.output),
            "ok": self.exit_status == 0,
            "fixed": self.template.fixed_codes,
            "mends": [_mend_to_dict(applied) for applied in self.template.mended.applied],
            "unchanged_prompts": self.template.unchanged_prompts,
            "findings": [finding.to_dict() for finding in self.findings],
            "actions": {name: action.to_dict() for name, action in self.actions.items()},
        }


def _mend_to_dict(applied: AppliedMend) -> dict[str, Any]:
    return {"code": applied.code, "why": applied.why, "line": applied.line}


def check_output(source: str, output: Path, overwrite: bool) -> None:
    """Raises BadInput if writing there would lose a file."""
    if not output.absolute().parent.is_dir():
        raise BadInput(f"{output.parent} is not a folder", "Create it first, or choose another --output.")
    if not os.path.lexists(output):
        return
    if any(os.path.exists(output) and os.path.samefile(output, path) for path in _files_of(source)):
        raise BadInput(f"{output} belongs to the source, which is never overwritten", "Choose another --output.")
    if not output.is_file():
        raise BadInput(f"{output} is not an ordinary file", "Give --output the name of a file.")
    if not overwrite:
        raise BadInput(f"{output} already exists", "Choose another --output, or pass --force to replace it.")


def _files_of(source: str) -> list[Path]:
    """Every file that a template may have been read from."""
    path = Path(source)
    folder = path.parent if path.name == CONFIG_FILE else path
    files = [path]
    if os.path.isdir(folder):
        files += [folder / name for name in (JINJA_FILE, CONFIG_FILE, PROCESSOR_FILE)]
        files += [*folder.glob("additional_chat_templates/*.jinja"), *folder.glob("*.gguf")]
    return [file for file in files if os.path.exists(file)]


def fix_template(template: ChatTemplate, sandbox: Sandbox, output: Path, rules: Rules, for_agents: bool) -> TemplateFix:
    mended = mend_template(template, sandbox, rules, for_agents=for_agents)
    mended.write(output)
    return TemplateFix(mended, output)


def mend_template(
    template: ChatTemplate, sandbox: Sandbox, rules: Rules | None = None, *, for_agents: bool = False
) -> MendedTemplate:
    """Raises OverLimit if the template itself passes a limit."""
    text = as_one_text(template)
    search = Search(replace(template, texts={DEFAULT: text}), sandbox)
    mended = search.mend_all(for_agents)
    if mended.applied:
        text = mended.draft.text
    # Without its server, since the result must work in every engine.
    audit = audit_template(replace(template, texts={DEFAULT: text}, server=None), sandbox)
    findings = finish(_remaining(audit.findings, mended), rules or Rules())
    first = next((applied.fault for applied in mended.applied if applied.fault), None)
    example = Example(first, search.render(first)) if first else None
    return MendedTemplate(template.source, text, mended, findings, example)


def as_one_text(template: ChatTemplate) -> str:
    """A server takes one file, so a model's templates for requests with and without tools become two branches."""
    with_tools, without = (template.texts[template.name_for(has_tools)] for has_tools in (True, False))
    if with_tools == without:
        return with_tools
    # Jinja drops the last line break of each.
    with_tools, without = with_tools.removesuffix("\n"), without.removesuffix("\n")
    why = "{#- iqprobe: The model has one template for requests with tools, and one for the others. #}"
    return f"{why}\n{{% if tools %}}\n{with_tools}{{% else %}}\n{without}{{% endif %}}\n"


def _remaining(audited: list[Finding], mended: Mended) -> Iterator[Finding]:
    """The audit's findings, and faults that only the mender looks for. Each says why it was not mended."""
    faults = mended.after.distinct_faults()
    if any(finding.is_error for finding in audited):
        faults = [fault for fault in faults if fault.case is None]
    first = {fault.finding.code: fault for fault in reversed(faults)}
    audited_codes = {finding.code for finding in audited}
    others = [copy(fault.finding) for code, fault in reversed(first.items()) if code not in audited_codes]
    for finding in (*audited, *others):
        if fault := first.get(finding.code):
            out_of_time = f"The search ended after {limits.MEND_SECONDS} seconds."
            finding.fix = f"Not mended. {reason_not_mended(fault) if mended.is_complete else out_of_time}"
        yield finding
    source = Source(mended.draft.text)
    for each in {each.what: each for each in reversed(list(unportable(source)))}.values():
        line = source.line_at(each.position)
        message = f"line {line} uses {each.what}, which fails on {each.engines} if a request reaches that line"
        yield Finding("TEMPLATE_NOT_PORTABLE", message, line=line, fix="Not mended. iqprobe knows no equivalent.")
