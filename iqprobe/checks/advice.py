"""Make a finding's fix specific to the server, where that is known."""

from collections.abc import Mapping

from iqprobe.core.catalog import CATALOG
from iqprobe.core.finding import Finding

_UNKNOWN_PARSERS = {"tool_parser": "NAME", "reasoning_parser": "NAME"}


def advise(finding: Finding, server: str | None, parsers: Mapping[str, str] | None = None) -> None:
    """A fix that a check wrote from the evidence is left alone."""
    row = CATALOG[finding.code]
    if finding.fix == row.fix and (fix := row.server_fixes.get(server or "")):
        finding.fix = fix.format_map(_UNKNOWN_PARSERS | dict(parsers or {}))
