"""Tool declarations from any shape into one protocol's."""

from typing import Any, NamedTuple

from iqprobe.core.paths import as_text, dig, format_path
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.wire.protocols import PROTOCOLS, protocol_named
from iqprobe.wire.tool_format import options_of


class Converted(NamedTuple):
    tools: Any
    losses: list[str]  # what the protocol has no place for


def convert_tools(declared: Any, protocol_name: str) -> Converted:
    """Every declaration in the protocol's shape, with a line for each thing that had to be left out."""
    target = protocol_named(protocol_name).tool_format
    entries = declared if isinstance(declared, list) else [declared]
    losses = [f"[{index}] is not an object" for index, entry in enumerate(entries) if not isinstance(entry, dict)]
    functions, built_ins = [], []
    for tool in read_tools(entries):
        label = tool.name or as_text(tool.declaration.get("type")) or format_path(tool.at)
        if tool.built_in and _provider(tool) == protocol_name:
            built_ins.append(dig(entries, *(tool.at[:-1] if tool.shape == "nested" else tool.at)))
        elif tool.built_in:
            losses.append(f"{label}: a built-in tool of {_provider(tool)}, which {protocol_name} does not have")
        else:
            options = options_of(tool, entries)
            lost = [key for key, value in options.items() if key not in target.options and value not in (None, False)]
            losses += [f"{label}: {protocol_name} has no place for {key!r}" for key in lost]
            if "tools" in tool.at:
                losses.append(f"{label}: taken out of its namespace")
            functions.append(target.write(tool, {key: options[key] for key in target.options if key in options}))
    return Converted(target.grouped(functions) + built_ins, losses)


def _provider(tool: Tool) -> str:
    """The protocol that a built-in tool belongs to."""
    owners = (name for name, protocol in PROTOCOLS.items() if protocol.tool_format.owns_built_in(tool))
    return next(owners, "another protocol")
