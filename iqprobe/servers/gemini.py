"""Gemini."""

from typing import Any

from iqprobe.schemas.restrictions import ARRAY_WITHOUT_ITEMS, Restriction
from iqprobe.schemas.tools import Tool
from iqprobe.servers.server import Request, Server, Signs
from iqprobe.servers.thinking import by_effort

_FIXES = {
    "DELTA_INDEX_MISSING": "Gemini's Chat route leaves it out: fill it in before accumulating, or turn streaming off.",
    "SCHEMA_REJECTED": "Drop $schema, additionalProperties, propertyNames, exclusiveMinimum and uniqueItems, and give "
    "each array its items. On the native API, parametersJsonSchema takes JSON Schema as it is.",
    "REASONING_NOT_ECHOED": "Send each call's signature back unchanged: thoughtSignature on the native API, and "
    "extra_content.google.thought_signature on the Chat route.",
}
_NOT_IN_OPENAPI = (
    *("$schema", "$ref", "$defs", "additionalProperties", "propertyNames", "patternProperties", "const"),
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"),
)


def _not_in_openapi(tool: Tool, schema: dict[str, Any]) -> str:
    keywords = [keyword for keyword in _NOT_IN_OPENAPI if keyword in schema]
    return f"{', '.join(keywords)} in `parameters`" if keywords and tool.has_openapi_schema else ""


def _name_starts_badly(tool: Tool, schema: dict[str, Any]) -> str:
    starts_badly = tool.name[:1].isdigit() or tool.name.startswith("-")
    return f"a name that starts with {tool.name[0]!r}" if starts_badly and schema is tool.schema else ""


class Gemini(Server):
    name = "gemini"
    title = "Gemini"
    signs = Signs(
        host="generativelanguage.googleapis.com",
        error=r"GenerateContentRequest|function_declarations\[|thought_signature",
    )
    fixes = _FIXES
    schema_restrictions = (
        ARRAY_WITHOUT_ITEMS,
        Restriction(_not_in_openapi, "Rename `parameters` to `parametersJsonSchema`."),
        Restriction(_name_starts_badly, "Start the name with a letter or an underscore."),
    )

    def thinking_switch(self, on: bool) -> Request:
        return by_effort(on)
