"""Say why arguments do not fit their schema.

The validator decides quickly whether a value is valid. But its list of errors has one entry for each way through the
schema, and with references that number can double at each level of the value. So references are followed here, one
step at a time, only in the branch that the value was meant for, and only once for each place in the value.
"""

from collections import deque
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.paths import FieldPath, as_list, as_text, dig

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

Kind = Literal["missing", "type", "invalid"]

_KINDS: dict[str, Kind] = {"required": "missing", "type": "type"}
_ROOT, _ROOT_URI = "#", "urn:iqprobe:tool"
_REFERENCE_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef")
_DATA_KEYWORDS = ("const", "enum", "default", "examples")
_MAP_KEYWORDS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_MOST_VIOLATIONS = 3 * limits.FINDINGS_PER_CODE
# Past these two, the message only names the reference that the value does not match.
_MOST_STEPS = 2000
_LONGEST_CHAIN = 40


class Violation(NamedTuple):
    kind: Kind
    at: FieldPath  # inside the arguments
    message: str
    keyword: str = ""  # the schema keyword that is broken
    reference: str = ""  # if the keyword is a reference: the schema that has more to say


def one_step_schemas(schema: Any) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    """A schema that checks `{reference: value}` as far as the next references, and the resource that it refers to."""
    references = {_ROOT}
    closed = _close_references(schema, references)
    return {"properties": {each: {"$ref": _ROOT_URI + each} for each in references}}, [(_ROOT_URI, closed)]


def _close_references(schema: Any, references: set[str]) -> Any:
    """Put each reference under a double `not`, which means the same, and fails with a single error."""
    if isinstance(schema, list):
        return [_close_references(entry, references) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    closed: dict[str, Any] = {}
    wrapped = []
    for key, value in schema.items():
        if key in _REFERENCE_KEYWORDS and isinstance(value, str):
            wrapped.append({"not": {"not": {key: value}}})
            references.add(value if value.startswith("#") else _ROOT)
        elif key in _MAP_KEYWORDS and isinstance(value, dict):
            closed[key] = {name: _close_references(child, references) for name, child in value.items()}
        else:
            closed[key] = value if key in _DATA_KEYWORDS else _close_references(value, references)
    if wrapped:
        closed["allOf"] = [*as_list(closed.get("allOf")), *wrapped]
    return closed


def explain(arguments: Any, one_step_validator: "Validator") -> list[Violation]:
    """At least one violation, for arguments that are known to be invalid. Raises OverLimit."""
    explainer = _Explainer(arguments, one_step_validator)
    whole = Violation("invalid", (), "the arguments do not match the schema", "$ref", _ROOT)
    found: list[Violation] = []
    waiting, seen = deque([whole]), {whole}
    while waiting and len(found) < _MOST_VIOLATIONS:
        violation = waiting.popleft()
        if violation.reference and (details := explainer.follow(violation)) != [violation]:
            waiting += [detail for detail in details if detail not in seen]
            seen.update(details)
        else:
            found.append(violation)
    return found or [whole]


class _Explainer:
    def __init__(self, arguments: Any, validator: "Validator") -> None:
        self._arguments, self._validator = arguments, validator
        self._followed: dict[tuple[str, FieldPath], list[Violation]] = {}

    def follow(self, violation: Violation, chain: int = 0) -> list[Violation]:
        """What the schema behind a reference says. References for the parts of the value are not followed yet."""
        reference, at = violation.reference, violation.at
        if (reference, at) not in self._followed:
            if len(self._followed) >= _MOST_STEPS or chain > _LONGEST_CHAIN:
                return [violation]
            self._followed[reference, at] = [violation]  # the answer if the reference leads back to itself
            errors = islice(self._validator.iter_errors({reference: dig(self._arguments, *at)}), _MOST_VIOLATIONS)
            self._followed[reference, at] = self._read_errors(list(errors), at, chain) or [violation]
        return self._followed[reference, at]

    def _read_errors(self, errors: list["ValidationError"], start: FieldPath, chain: int) -> list[Violation]:
        found = [violation for error in errors for violation in self._read_error(error, start, chain)]
        if any(not violation.keyword.startswith("unevaluated") for violation in found):
            # A part of the schema that fails evaluates nothing, so these only follow from the other violations.
            found = [violation for violation in found if not violation.keyword.startswith("unevaluated")]
        return list(dict.fromkeys(found))

    def _read_error(self, error: "ValidationError", start: FieldPath, chain: int) -> list[Violation]:
        at, keyword = (*start, *error.instance_path[1:]), error.kind.name
        if type(error.kind).__name__.endswith("BacktrackLimitExceeded"):
            raise OverLimit(f"a schema pattern took more than {limits.PATTERN_STEPS:,} steps")
        if keyword == "not" and (reference := _closed_reference(error)):
            message = f"the value does not match the schema at {clip(reference)}"
            if not reference.startswith("#"):
                return [Violation("invalid", at, message, "$ref")]
            violation = Violation("invalid", at, message, "$ref", reference)
            return self.follow(violation, chain + 1) if at == start else [violation]
        if keyword in ("anyOf", "oneOf") and (branches := as_list(getattr(error.kind, "context", None))):
            explained = [self._read_errors(branch, start, chain) for branch in branches]
            if found := self._from_branches(explained, at, start, chain):
                return found
        return [Violation(_KINDS.get(keyword, "invalid"), at, clip(error.message), keyword)]

    def _from_branches(
        self, branches: list[list[Violation]], at: FieldPath, start: FieldPath, chain: int
    ) -> list[Violation]:
        """What is wrong in each of the branches that the value may be meant for."""
        if at != start:
            branches = [self._follow_at(branch, at, chain) for branch in branches]
        of_this_type = [branch for branch in branches if not any(v.kind == "type" and v.at == at for v in branch)]
        if not of_this_type:
            value = clip(dump_json(dig(self._arguments, *at)), 80)
            return [Violation("type", at, f"{value} is not of any type that the schema allows", "type")]
        first, *others = [branch for branch in of_this_type if not _has_other_tag(branch, at)] or of_this_type
        shared = set(first).intersection(*others)
        return [violation for violation in first if violation in shared]

    def _follow_at(self, branch: list[Violation], at: FieldPath, chain: int) -> list[Violation]:
        found = []
        for violation in branch:
            found += self.follow(violation, chain + 1) if violation.reference and violation.at == at else [violation]
        return found


def _closed_reference(error: "ValidationError") -> str:
    inner = dig(getattr(error.kind, "schema", None), "not")
    return next((as_text(dig(inner, key)) for key in _REFERENCE_KEYWORDS if dig(inner, key)), "")


def _has_other_tag(branch: list[Violation], at: FieldPath) -> bool:
    """Whether the branch is for another kind of object, as shown by a field with a fixed value, such as "op"."""
    return any(violation.keyword in ("const", "enum") and violation.at[:-1] == at for violation in branch)
