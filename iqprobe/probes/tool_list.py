"""Lint a tool list, and convert it for a protocol."""

from dataclasses import dataclass
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.errors import BadInput
from iqprobe.core.finding import Finding, exit_status
from iqprobe.schemas.lint import Target, lint_tools
from iqprobe.schemas.restrictions import Restriction
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.servers.known import SERVERS
from iqprobe.wire.convert import Converted, convert_tools
from iqprobe.wire.protocols import PROTOCOLS, protocol_named


@dataclass(frozen=True)
class ToolListOutcome:
    source: str
    tools: list[Tool]
    findings: list[Finding]
    converted: Converted | None

    @property
    def exit_status(self) -> int:
        return exit_status(self.findings)

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "source": self.source,
            "ok": self.exit_status == 0,
            "tested": True,
            "names": [tool.name for tool in self.tools],
            "shapes": sorted({tool.shape for tool in self.tools}),
            "findings": [finding.to_dict() for finding in self.findings],
        }
        return fields | self.converted._asdict() if self.converted else fields


def check_tool_list(source: str, declared: Any, protocol_name: str | None, rules: Rules) -> ToolListOutcome:
    tools = list(read_tools(declared))
    if not tools:
        raise BadInput(f"{source} holds no tools", "Give a list of tools, or a request that has one.")
    converted, target = None, None
    if protocol_name:
        tool_format = protocol_named(protocol_name).tool_format
        converted, target = convert_tools(declared, protocol_name), Target(tool_format.shape, tool_format.restrictions)
    findings = finish(lint_tools(declared, _refused_by(), target), rules)
    return ToolListOutcome(source, tools, findings, converted)


def _refused_by() -> dict[Restriction, list[str]]:
    """Each known restriction, with the providers and servers that have it."""
    formats = [protocol.tool_format for protocol in PROTOCOLS.values()]
    holders = [(tool_format.provider, tool_format.restrictions) for tool_format in formats]
    holders += [(server.title, server.schema_restrictions) for server in SERVERS.values()]
    refused_by: dict[Restriction, list[str]] = {}
    for name, restrictions in dict.fromkeys(holders):
        for restriction in restrictions:
            refused_by.setdefault(restriction, []).append(name)
    return refused_by
