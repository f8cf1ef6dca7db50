"""How a protocol declares a tool."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from iqprobe.core.paths import dig
from iqprobe.schemas.restrictions import (
    ARRAY_WITHOUT_ITEMS,
    LOOSE_STRICT_TOOL,
    TOP_LEVEL_COMBINER,
    TOP_LEVEL_ENUM_OR_NOT,
    Restriction,
)
from iqprobe.schemas.tools import SCHEMA_KEYS, Shape, Tool, read_tools
from iqprobe.schemas.validate import standard_schema


class ToolFormat(NamedTuple):
    shape: Shape
    example: str  # a declaration's keys, as a fix shows them
    schema_key: str = "parameters"
    options: tuple[str, ...] = ()  # a declaration's other fields
    defaults: Mapping[str, Any] = {}  # options that keep a converted tool behaving as it did
    request_options: tuple[str, ...] = ()  # options that this protocol sets on the request, not on the tool
    needs_schema: bool = False
    needs_type: bool = False  # each entry must have "type": "function"
    group_key: str | None = None  # all functions go in one entry, under this key
    provider: str = ""  # whose API has the restrictions below
    restrictions: tuple[Restriction, ...] = ()
    owns_built_in: Callable[[Tool], bool] = lambda tool: False

    def write(self, tool: Tool, options: dict[str, Any]) -> dict[str, Any]:
        fields = tool.declaration
        function: dict[str, Any] = {key: fields[key] for key in ("name", "description") if key in fields}
        if tool.schema is not None:
            function[self.schema_key] = standard_schema(tool.schema) if tool.has_openapi_schema else tool.schema
        elif self.needs_schema:
            function[self.schema_key] = {"type": "object", "properties": {}}
        if tool.shape != self.shape:
            function |= self.defaults
        function |= options
        if self.shape == "nested":
            return {"type": "function", "function": function}
        return {"type": "function", **function} if self.needs_type else function

    def grouped(self, functions: list[Any]) -> list[Any]:
        return [{self.group_key: functions}] if functions and self.group_key else functions

    def from_chat(self, declared: Any) -> Any:
        """A chat request's tools in this format. Only Chat's own shape is converted, so a broken tool stays broken."""
        if not isinstance(declared, list) or self.shape == "nested":
            return declared
        converted: list[Any] = []
        outside_group: list[Any] = []
        for entry in declared:
            if isinstance(dig(entry, "function"), dict):
                tool = next(read_tools(entry))
                options = options_of(tool, entry).items()
                kept = {key: value for key, value in options if key not in self.request_options}
                converted.append(self.write(tool, kept))
            elif self.group_key:
                outside_group.append(entry)
            else:
                converted.append(entry)
        return self.grouped(converted) + outside_group


CHAT_TOOLS = ToolFormat(
    "nested",
    '{"type": "function", "function": {"name", "parameters"}}',
    options=("strict",),
    needs_type=True,
    provider="OpenAI",
    restrictions=(TOP_LEVEL_COMBINER, TOP_LEVEL_ENUM_OR_NOT, ARRAY_WITHOUT_ITEMS, LOOSE_STRICT_TOOL),
    owns_built_in=lambda tool: tool.shape == "nested",
)


def options_of(tool: Tool, declared: Any) -> dict[str, Any]:
    """A declaration's fields other than its name, description and schema."""
    outer = dig(declared, *tool.at[:-1]) if tool.shape == "nested" else {}
    known = ("type", "function", "name", "description", *SCHEMA_KEYS)
    return {key: value for key, value in (outer | tool.declaration).items() if key not in known}
