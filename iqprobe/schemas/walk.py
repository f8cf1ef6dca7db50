"""Every schema inside a schema, with where it stands."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from iqprobe.core.paths import FieldPath, as_dict
from iqprobe.schemas.tools import Tool

# How many levels of data each keyword goes down.
_SINGLE = {"items": 1, "prefixItems": 1, "additionalProperties": 1, "anyOf": 0, "oneOf": 0, "allOf": 0, "not": 0}
_BY_NAME = {"properties": 1, "patternProperties": 1, "$defs": 1, "definitions": 1}


class Subschema(NamedTuple):
    schema: dict[str, Any]
    at: FieldPath
    depth: int  # 0 for the arguments as a whole, 1 for a parameter
    is_branch: bool  # of anyOf or the like, and so it may rely on its parent's properties


def schema_path(tool: Tool) -> FieldPath:
    keys = (key for key, value in tool.declaration.items() if value is tool.schema and value is not None)
    return (*tool.at, next(keys, "parameters"))


def subschemas(schema: Any, at: FieldPath, depth: int = 0, is_branch: bool = False) -> Iterator[Subschema]:
    if isinstance(schema, list):
        for index, entry in enumerate(schema):
            yield from subschemas(entry, (*at, index), depth, is_branch)
    elif isinstance(schema, dict):
        yield Subschema(schema, at, depth, is_branch)
        for key, value in schema.items():
            if key in _SINGLE:
                yield from subschemas(value, (*at, key), depth + _SINGLE[key], not _SINGLE[key])
            elif key in _BY_NAME:
                for name, child in as_dict(value).items():
                    yield from subschemas(child, (*at, key, name), depth + _BY_NAME[key])
