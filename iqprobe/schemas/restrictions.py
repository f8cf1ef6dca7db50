"""Valid JSON Schema that some provider or server refuses in a tool. Each of them lists the restrictions that it has."""

import re
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from iqprobe.core.paths import as_dict, as_list, as_text, leaves
from iqprobe.schemas.tools import Tool

COMBINERS = ("anyOf", "oneOf", "allOf")
_PLAIN_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class Restriction(NamedTuple):
    # Names what is refused in a tool's schema, or in one schema inside it. Empty if that schema is accepted.
    find: Callable[[Tool, dict[str, Any]], str]
    fix: str
    is_certain: bool = True  # if not, only some versions refuse it


def _at_top_level(keywords: tuple[str, ...]) -> Callable[[Tool, dict[str, Any]], str]:
    def find(tool: Tool, schema: dict[str, Any]) -> str:
        found = [keyword for keyword in keywords if keyword in schema and schema is tool.schema]
        return f"{found[0]} at the top level" if found else ""

    return find


def _array_without_items(tool: Tool, schema: dict[str, Any]) -> str:
    is_array = as_text(schema.get("type")).lower() == "array"
    return "an array without items" if is_array and not schema.keys() & {"items", "prefixItems"} else ""


def _loose_strict_tool(tool: Tool, schema: dict[str, Any]) -> str:
    properties = as_dict(schema.get("properties"))
    if tool.declaration.get("strict") is not True or tool.shape == "anthropic" or not properties:
        return ""
    if schema.get("additionalProperties") is not False:
        return 'a strict tool without "additionalProperties": false'
    required = set(map(as_text, as_list(schema.get("required"))))
    return "a strict tool with an optional property" if properties.keys() - required else ""


def _odd_property_name(tool: Tool, schema: dict[str, Any]) -> str:
    odd = [name for name in as_dict(schema.get("properties")) if not _PLAIN_PROPERTY.fullmatch(name)]
    return f"the property name {odd[0]!r}" if odd and schema is tool.schema else ""


def _recursive_strict_tool(tool: Tool, schema: dict[str, Any]) -> str:
    if tool.declaration.get("strict") is not True or schema is not tool.schema:
        return ""
    references = [(at, target) for at, target in leaves(schema) if at[-1:] == ("$ref",) and isinstance(target, str)]
    # Each target leads to the targets of the references inside it.
    graph = {
        target: {inner for at, inner in references if "/".join(["#", *map(str, at)]).startswith(target + "/")}
        for target in {target for _, target in references}
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return "a strict tool with a recursive schema"
    return ""


ODD_PROPERTY_NAME = Restriction(_odd_property_name, "Rename it, with at most 64 letters, digits, '_', '.' and '-'.")
RECURSIVE_STRICT_TOOL = Restriction(_recursive_strict_tool, 'Take "strict": true off the tool.')
TOP_LEVEL_COMBINER = Restriction(_at_top_level(COMBINERS), "Move the choice into one property, or split the tool.")
TOP_LEVEL_ENUM_OR_NOT = Restriction(_at_top_level(("enum", "not")), "Move it into a property.")
ARRAY_WITHOUT_ITEMS = Restriction(_array_without_items, 'Add "items" with the elements\' schema.')
LOOSE_STRICT_TOOL = Restriction(
    _loose_strict_tool, 'List every property in required, and set "additionalProperties": false on each object.'
)
