"""Gemini."""

from typing import Any

from iqprobe.schemas.restrictions import ARRAY_WITHOUT_ITEMS, Restriction
from iqprobe.schemas.tools import Tool
from iqprobe.servers.server import Server, Signs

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
    )
