"""Tool declarations, read from any of the shapes that they come in."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from iqprobe.core.paths import FieldPath, as_text

Shape = Literal["nested", "flat", "anthropic", "gemini", "mcp"]

SCHEMA_KEYS: dict[str, Shape] = {
    "input_schema": "anthropic",
    "inputSchema": "mcp",
    "parametersJsonSchema": "gemini",
    "parameters_json_schema": "gemini",
    "parameters": "flat",
}
_DECLARATION_KEYS = ("functionDeclarations", "function_declarations")
_VERSIONED_TYPE = re.compile(r"_\d{8}$|toolset")


class Tool(NamedTuple):
    name: str
    description: str
    schema: Any  # None if it declares none
    shape: Shape
    at: FieldPath  # of the object that holds the name
    declaration: dict[str, Any]  # that object
    built_in: bool = False  # the provider's own tool, whose arguments the request does not describe
    namespace: str = ""
    is_custom: bool = False  # OpenAI's kind of tool that takes free text

    @property
    def has_openapi_schema(self) -> bool:
        """Gemini's `parameters` holds a subset of OpenAPI, not JSON Schema."""
        return self.shape == "gemini" and "parameters" in self.declaration

    @property
    def has_versioned_type(self) -> bool:
        """Whether its type is like `bash_20250124`, as those of Anthropic's built-in tools are."""
        return bool(_VERSIONED_TYPE.search(as_text(self.declaration.get("type"))))


def read_tools(declared: Any, at: FieldPath = ()) -> Iterator[Tool]:
    """Every declaration in a list. One object may stand in place of the list, as Gemini allows."""
    if isinstance(declared, list):
        for index, entry in enumerate(declared):
            if isinstance(entry, dict):
                yield from _read_entry(entry, (*at, index))
    elif isinstance(declared, dict):
        yield from _read_entry(declared, at)


def tools_by_name(declared: Any) -> dict[str, Tool]:
    """Where two namespaces use one name for different schemas, neither schema is taken as the call's."""
    tools: dict[str, Tool] = {}
    for tool in read_tools(declared):
        if tool.name:
            ambiguous = tool.name in tools and tools[tool.name].schema != tool.schema
            tools[tool.name] = tool._replace(schema=None) if ambiguous else tool
    return tools


def _read_entry(entry: dict[str, Any], at: FieldPath) -> Iterator[Tool]:
    kind = entry.get("type")
    if key := next((key for key in _DECLARATION_KEYS if entry.get(key) is not None), None):
        yield from (tool._replace(shape="gemini") for tool in read_tools(entry[key], (*at, key)))
    elif kind == "namespace":
        inner = read_tools(entry.get("tools"), (*at, "tools"))
        yield from (tool._replace(namespace=as_text(entry.get("name"))) for tool in inner)
    elif isinstance(entry.get("function"), dict):
        yield _read_function(entry["function"], (*at, "function"))._replace(shape="nested")
    elif kind == "custom" and isinstance(entry.get("custom"), dict):
        yield _read_function(entry["custom"], (*at, "custom"))._replace(shape="nested", built_in=True, is_custom=True)
    else:
        tool = _read_function(entry, at)
        undescribed = tool.schema is None and kind != "function"
        provided = undescribed and (kind is not None or not (tool.name or tool.description))
        # Some built-in tools have `parameters` of their own, which are settings.
        built_in = provided or (kind not in (None, "function") and not tool.name)
        yield tool._replace(built_in=built_in, is_custom=undescribed and kind == "custom")


def _read_function(function: dict[str, Any], at: FieldPath) -> Tool:
    key = next((key for key in SCHEMA_KEYS if function.get(key) is not None), "parameters")
    name, description = as_text(function.get("name")), as_text(function.get("description"))
    return Tool(name, description, function.get(key), SCHEMA_KEYS[key], at, function)
