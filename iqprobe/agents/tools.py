"""Small tools that have the same kinds of schema as an agent's own."""

from collections.abc import Mapping
from typing import Any

from iqprobe.agents.shape import ParameterKind, Shape
from iqprobe.schemas.tools import read_tools
from iqprobe.wire.protocols import PROTOCOLS

TOOL = "get_weather"
_LARGEST_SAFE_INTEGER = 2**53 - 1  # JavaScript's, which zod writes as the bounds of every integer


def _described(text: str, **schema: Any) -> dict[str, Any]:
    return {"description": text, **schema}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_NAME = _described("Its name.", type="string")
_PARAMETERS: dict[ParameterKind, dict[str, Any]] = {
    "number": {"budget": _described("In euros.", type="number")},
    "boolean": {"direct": _described("No changes.", type="boolean")},
    "enum": {"seat": _described("Where to sit.", type="string", enum=["aisle", "window"])},
    "default": {"bags": _described("How many.", type="number", default=1)},
    "bounds": {
        "days": _described("How long.", type="integer", exclusiveMinimum=0, maximum=_LARGEST_SAFE_INTEGER),
        "nights": _described("How many.", type="integer", minimum=0),
    },
    "min_length": {"guest": _described("Who goes.", type="string", minLength=1)},
    "max_length": {"remark": _described("Any text.", type="string", maxLength=524288)},
    "max_items": {"meals": _described("What to eat.", type="array", items={"type": "string"}, maxItems=32)},
    "pattern": {"coupon": _described("Its code.", type="string", pattern="^go_[a-z0-9-]{4,}$")},
    "untyped": {"extra": _described("Any value.")},
    "strings": {"tags": _described("Labels.", type="array", items={"type": "string"})},
    "objects": {"stops": _described("On the way.", type="array", items=_object(town=_NAME))},
    "object": {"hotel": _described("Where to stay.", type="object", properties={"chain": _NAME})},
    "undescribed": {"legs": _described("Each part.", type="array", items=_object(line={"type": "string"}))},
}


def declarations(shape: Shape, marks: Mapping[str, str]) -> list[dict[str, Any]]:
    """The tools in the shape's protocol. Only the first is ever asked for."""

    def function(name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
        declared = {"name": name, "description": description, "parameters": schema | dict(shape.schema_fields)}
        written = PROTOCOLS[shape.protocol].tool_format.write(next(read_tools(declared)), {})
        written.get("function", written).update(shape.tool_fields)
        return written

    weather = _object(city=_described("The city's name.", type="string"))
    tools = [function(TOOL, "Get the current weather in a city." + marks.get("tool", ""), weather)]
    trip = _object(to=_NAME)
    for kind in shape.parameter_kinds:
        trip["properties"] |= _PARAMETERS[kind]
    if "no_required" in shape.tool_kinds:
        del trip["required"]
    tools.append(function("book_trip", "Book a trip." + marks.get("other tool", ""), trip))
    empty = {"type": "object", "properties": {}}
    if "no_parameters" in shape.tool_kinds:
        tools.append(function("list_trips", "List the trips.", empty))
    if "deferred" in shape.tool_kinds:
        tools.append(function("count_trips", "Count the trips.", empty) | {"defer_loading": True})
    if "namespace" in shape.tool_kinds:
        inner = function("find_hotel", "Find a hotel." + marks.get("namespace", ""), _object(town=_NAME))
        tools.append({"type": "namespace", "name": "hotels", "description": "Hotels.", "tools": [inner]})
    if "web_search" in shape.tool_kinds:
        tools.append({"type": "web_search", "external_web_access": True})
    return tools
