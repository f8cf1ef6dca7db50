"""Tool declarations, read from any of the shapes that they come in."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from iqprobe.core.paths import FieldPath, as_text

Shape = Literal["nested", "flat", "anthropic", "gemini", "mcp"]

_SCHEMA_KEYS: dict[str, Shape] = {
    "input_schema": "anthropic",
    "inputSchema": "mcp",
    "parametersJsonSchema": "gemini",
    "parameters_json_schema": "gemini",
    "parameters": "flat",
}
_DECLARATION_KEYS = ("functionDeclarations", "function_declarations")


class Tool(NamedTuple):
    name: str
    description: str
    schema: Any  # None if it declares none
    shape: Shape
    at: FieldPath  # of the object that holds the name
    declaration: dict[str, Any]  # that object
    built_in: bool = False  # the provider's own tool, whose arguments the request does not describe


def read_tools(declared: Any, at: FieldPath = ()) -> Iterator[Tool]:
    """Every declaration in a list. One object may stand in place of the list, as Gemini allows."""
    if isinstance(declared, list):
        for index, entry in enumerate(declared):
            if isinstance(entry, dict):
                yield from _read_entry(entry, (*at, index))
    elif isinstance(declared, dict):
        yield from _read_entry(declared, at)


def tools_by_name(declared: Any) -> dict[str, Tool]:
    return {tool.name: tool for tool in read_tools(declared) if tool.name}


def _read_entry(entry: dict[str, Any], at: FieldPath) -> Iterator[Tool]:
    kind = entry.get("type")
    if key := next((key for key in _DECLARATION_KEYS if key in entry), None):
        yield from (tool._replace(shape="gemini") for tool in read_tools(entry[key], (*at, key)))
    elif kind == "namespace":
        yield from read_tools(entry.get("tools"), (*at, "tools"))
    elif isinstance(entry.get("function"), dict):
        yield _read_function(entry["function"], (*at, "function"))._replace(shape="nested")
    elif kind == "custom" and isinstance(entry.get("custom"), dict):
        yield _read_function(entry["custom"], (*at, "custom"))._replace(shape="nested", built_in=True)
    else:
        tool = _read_function(entry, at)
        undescribed = tool.schema is None and kind != "function"
        yield tool._replace(built_in=undescribed and (kind is not None or not (tool.name or tool.description)))


def _read_function(function: dict[str, Any], at: FieldPath) -> Tool:
    key = next((key for key in _SCHEMA_KEYS if key in function), "parameters")
    name, description = as_text(function.get("name")), as_text(function.get("description"))
    return Tool(name, description, function.get(key), _SCHEMA_KEYS[key], at, function)
