"""Point an audit's errors at the template's lines. A fault is traced to the line whose change removes it."""

import shlex
from collections.abc import Mapping
from contextlib import suppress

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.finding import Finding
from iqprobe.templates.mend.search import Search
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate


def trace_errors(template: ChatTemplate, sandbox: Sandbox, errors: Mapping[str, Finding]) -> None:
    """`errors` are by their fault's key. One that can be mended also gets the command that does so."""
    with suppress(OverLimit):
        with_tools = template.only(template.name_for(has_tools=True))
        mended = Search(with_tools, sandbox, limits.TRACE_SECONDS).mend_errors()
        for applied in mended.applied:
            if applied.fault and applied.fault.key in errors and applied.line:
                errors[applied.fault.key].point_at(applied.line, mended.original_text_at(applied.line))
        command = shlex.join(["iqprobe", "template", "fix", template.source, "--output", "fixed.jinja"])
        for fault in mended.removed:
            if fault.key in errors:
                errors[fault.key].fix = f"Run `{command}`, and serve that file."
