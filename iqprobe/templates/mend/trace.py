"""Point an audit's errors at the template's lines. A fault is traced to the line whose change removes it."""

import shlex
from collections.abc import Mapping
from contextlib import suppress

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.templates.mend.search import Mended, Search
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate


def trace_errors(template: ChatTemplate, sandbox: Sandbox, errors: Mapping[str, Finding]) -> None:
    """`errors` are by their fault's key. One that can be mended also gets the command that does so."""
    with suppress(OverLimit):
        with_tools = template.only(template.name_for(has_tools=True))
        mended = Search(with_tools, sandbox, limits.TRACE_SECONDS).mend_errors()
        for applied in mended.applied:
            if applied.fault and applied.fault.key in errors:
                point_at(errors[applied.fault.key], applied.line, mended)
        for fault in mended.removed:
            if fault.key in errors:
                errors[fault.key].fix = f"Run `{fix_command(template.source)}`, and serve that file."


def point_at(finding: Finding, line: int | None, mended: Mended) -> None:
    if line and finding.line is None:
        code = mended.original.split("\n")[line - 1].strip()
        finding.line = line
        finding.message += f"; see line {line} of the template: {clip(code, 100)}"


def fix_command(source: str) -> str:
    return f"iqprobe template fix {shlex.quote(source)} --output fixed.jinja"
