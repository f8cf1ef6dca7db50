"""Arguments against a tool's schema."""

import json
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import clip, json_or_none
from iqprobe.core.paths import FieldPath, as_list

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_SUBSCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems", "not")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")
# Gemini's schemas come from protocol buffers: keys may be in snake case, counts are strings, and enums numbers.
_SPELLINGS = {"type_": "type", "any_of": "anyOf", "min_items": "minItems", "max_items": "maxItems"}
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_NUMBERED_TYPES = dict(enumerate(("string", "number", "integer", "boolean", "array", "object", "null"), 1))


class Violation(NamedTuple):
    kind: Literal["missing", "type", "invalid"]
    at: FieldPath  # inside the arguments
    message: str


class UnusableSchema(ValueError):
    """The schema is invalid, or refers to one elsewhere, which is never fetched."""


def violations(arguments: Any, schema: Any) -> list[Violation]:
    validator = validator_for(json.dumps(schema))
    try:
        errors = list(islice(validator.iter_errors(arguments), 3 * limits.FINDINGS_PER_CODE))
    except ValueError as error:  # such as half a surrogate pair, which the validator can't represent
        return [Violation("invalid", (), f"the arguments can't be validated: {error}")]
    return [violation for error in errors for violation in _explain(error)]


def fits(value: Any, schema: Any) -> bool:
    try:
        return not violations(value, schema)
    except UnusableSchema:
        return False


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


@lru_cache(maxsize=1024)
def validator_for(schema_text: str) -> "Validator":
    import jsonschema_rs

    patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=limits.PATTERN_STEPS)
    try:
        schema = standard_schema(json.loads(schema_text))
        return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False, pattern_options=patterns)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise UnusableSchema(clip(str(error).partition("\n")[0])) from None


def _explain(error: "ValidationError") -> list[Violation]:
    at, keyword = tuple(error.instance_path), error.kind.name
    if type(error.kind).__name__.endswith("BacktrackLimitExceeded"):
        raise OverLimit(f"a schema pattern took more than {limits.PATTERN_STEPS:,} steps")
    if keyword in ("anyOf", "oneOf") and (branches := as_list(getattr(error.kind, "context", None))):
        explained = [[found for inner in branch for found in _explain(inner)] for branch in branches]
        of_this_type = [branch for branch in explained if not any(v.kind == "type" and v.at == at for v in branch)]
        if not of_this_type:
            return [
                Violation(
                    "type", at, f"{clip(json.dumps(error.instance, ensure_ascii=False), 80)} is of no allowed type"
                )
            ]
        if len(of_this_type) == 1 and of_this_type[0]:
            return of_this_type[0]
    kind: Literal["missing", "type", "invalid"] = (
        "missing" if keyword == "required" else "type" if keyword == "type" else "invalid"
    )
    return [Violation(kind, at, clip(error.message))]
