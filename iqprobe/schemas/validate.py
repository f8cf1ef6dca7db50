"""Arguments against a tool's schema."""

import json
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from iqprobe.core import limits
from iqprobe.core.jsontext import clip, json_or_none
from iqprobe.core.paths import as_list
from iqprobe.schemas.violations import Violation, explain, one_step_schemas

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_SUBSCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems", "not")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")
# Gemini's schemas come from protocol buffers: keys may be in snake case, counts are strings, and enums numbers.
_SPELLINGS = {"type_": "type", "any_of": "anyOf", "min_items": "minItems", "max_items": "maxItems"}
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_NUMBERED_TYPES = dict(enumerate(("string", "number", "integer", "boolean", "array", "object", "null"), 1))


class UnusableSchema(ValueError):
    """The schema is invalid, or refers to one elsewhere, which is never fetched."""


class CompiledSchema:
    def __init__(self, schema: Any) -> None:
        self._schema = standard_schema(schema)
        self._validator, self._unusable = None, ""
        try:
            self._validator = _compile(self._schema, [])
        except UnusableSchema as error:
            self._unusable = str(error)

    def violations(self, arguments: Any) -> list[Violation]:
        """Raises UnusableSchema and OverLimit."""
        if self._validator is None:
            raise UnusableSchema(self._unusable)
        try:
            if self._validator.is_valid(arguments):
                return []
            return explain(arguments, self._one_step_validator)
        except UnusableSchema:  # its references can be checked, but not followed one by one
            return [Violation("invalid", (), "the arguments do not match the schema")]
        except ValueError as error:  # such as half a surrogate pair, which the validator can't represent
            return [Violation("invalid", (), f"the arguments can't be validated: {error}")]

    @cached_property
    def _one_step_validator(self) -> "Validator":
        return _compile(*one_step_schemas(self._schema))


def compile_schema(schema: Any) -> CompiledSchema:
    return _compile_text(json.dumps(schema))


@lru_cache(maxsize=1024)
def _compile_text(schema_text: str) -> CompiledSchema:
    return CompiledSchema(json.loads(schema_text))


def violations(arguments: Any, schema: Any) -> list[Violation]:
    return compile_schema(schema).violations(arguments)


def _compile(schema: Any, resources: list[tuple[str, Any]]) -> "Validator":
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(
            schema,
            registry=jsonschema_rs.Registry(resources, retriever=_refuse_to_fetch) if resources else None,
            offline=True,
            validate_formats=False,
            pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=limits.PATTERN_STEPS),
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise UnusableSchema(clip(str(error).partition("\n")[0])) from None


def _refuse_to_fetch(uri: str) -> Any:
    raise UnusableSchema(f"the schema refers to {uri}")


def standard_schema(schema: Any) -> Any:
    """A schema with Gemini's OpenAPI habits (upper-case types, `nullable`, enums of text), put into JSON Schema."""
    if isinstance(schema, list):
        return [standard_schema(branch) for branch in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {_SPELLINGS.get(key, key): value for key, value in schema.items()}
    standard = dict(schema)
    for key, value in schema.items():
        if key in _SUBSCHEMAS:
            standard[key] = standard_schema(value)
        elif key in _SCHEMA_MAPS and isinstance(value, dict):
            standard[key] = {name: standard_schema(child) for name, child in value.items()}
        elif value is None and key not in ("const", "default"):
            del standard[key]
        elif key in _COUNTS and isinstance(value, str) and value.isdecimal() and len(value) < 19:
            standard[key] = int(value)
    kind = _NUMBERED_TYPES.get(schema["type"]) if type(schema.get("type")) is int else schema.get("type")
    if isinstance(kind, str):
        standard["type"] = kind = kind.lower()
        if kind == "type_unspecified":
            del standard["type"]
        elif kind in ("integer", "number", "boolean") and isinstance(schema.get("enum"), list):
            standard["enum"] = [json_or_none(entry) if isinstance(entry, str) else entry for entry in schema["enum"]]
    return _or_null(standard) if schema.get("nullable") is True else standard


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    del schema["nullable"]
    if schema.keys() & {"$ref", "anyOf", "oneOf", "allOf", "const"} and not schema.keys() & {"$defs", "definitions"}:
        return {"anyOf": [schema, {"type": "null"}]}
    if "type" in schema and "null" not in (kinds := as_list(schema["type"]) or [schema["type"]]):
        schema["type"] = [*kinds, "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
