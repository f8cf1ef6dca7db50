"""Every finding code. `explain` and the docs' page of codes are both made from this."""

from iqprobe.core.code import Code
from iqprobe.core.codes import agents, calls, envelope, experiments, leaks, requests, templates, untested

GROUPS: dict[str, tuple[Code, ...]] = {
    "Could not test": untested.CODES,
    "Transport and envelope": envelope.CODES,
    "The request": requests.CODES,
    "Text in the wrong place": leaks.CODES,
    "Calls and arguments": calls.CODES,
    "Expectations and experiments": experiments.CODES,
    "Coding agents": agents.CODES,
    "Templates and tool lists": templates.CODES,
}
# In order of precedence: of two findings at one level, the earlier code leads.
CATALOG: dict[str, Code] = {code.name: code for group in GROUPS.values() for code in group}
