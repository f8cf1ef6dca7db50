"""Look finding codes up in the catalog."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iqprobe.checks.advice import FixContext, specific_fix
from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Code
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import Finding
from iqprobe.servers.known import SERVERS


@dataclass(frozen=True, slots=True)
class Explanation:
    code: Code
    findings: Sequence[Finding] = ()
    exit_status: int = 0

    def to_dict(self) -> dict[str, Any]:
        code = self.code
        return {
            "code": code.name,
            "level": code.level,
            "layer": code.layer,
            "untested": code.untested,
            "meaning": code.meaning,
            "fix": code.fix,
            "server_fixes": server_fixes(code),
        }


def explain_codes(typed: str | None) -> list[Explanation]:
    """The code that the user typed, or every code."""
    if not typed:
        return [Explanation(code) for code in CATALOG.values()]
    name = typed.upper().replace("-", "_").rstrip(":")
    if name not in CATALOG:
        from difflib import get_close_matches

        near = " or ".join(get_close_matches(name, CATALOG, n=2))
        raise BadInput(f"{typed} is not a finding code", f"Try {near}." if near else "`iqprobe explain` lists them.")
    return [Explanation(CATALOG[name])]


def server_fixes(code: Code) -> dict[str, str]:
    fixes = {}
    for server in SERVERS.values():
        if code.template_need and not server.template_fix:
            continue
        if fix := specific_fix(Finding(code.name, ""), FixContext(server.name)).text(server):
            fixes[server.name] = fix
    return fixes
