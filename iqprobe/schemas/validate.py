"""Arguments against a tool's schema."""

import json
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import FieldPath, as_list

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_SUBSCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems", "not")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")


class Violation(NamedTuple):
    kind: Literal["missing", "type", "invalid"]
    at: FieldPath  # inside the arguments
    message: str


class UnusableSchema(ValueError):
    """The schema is invalid, or refers to one elsewhere, which is never fetched."""


def violations(arguments: Any, schema: Any) -> list[Violation]:
    validator = _validator(json.dumps(schema))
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
    """A schema with OpenAPI's habits (upper-case types, `nullable`), which Gemini uses, put into JSON Schema."""
    if isinstance(schema, list):
        return [standard_schema(branch) for branch in schema]
    if not isinstance(schema, dict):
        return schema
    standard = dict(schema)
    for key, value in schema.items():
        if key in _SUBSCHEMAS:
            standard[key] = standard_schema(value)
        elif key in _SCHEMA_MAPS and isinstance(value, dict):
            standard[key] = {name: standard_schema(child) for name, child in value.items()}
        elif value is None and key not in ("const", "default"):
            del standard[key]
    if isinstance(kind := schema.get("type"), str):
        standard["type"] = [kind.lower(), "null"] if schema.get("nullable") is True else kind.lower()
    if schema.get("nullable") is True and isinstance(schema.get("enum"), list):
        standard["enum"] = [*schema["enum"], None]
    return standard


@lru_cache(maxsize=1024)
def _validator(schema_text: str) -> "Validator":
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
