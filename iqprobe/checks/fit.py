"""Does a recovered call fit the tools that were offered?"""

from json import JSONDecodeError
from typing import Any

from iqprobe.checks.case import Case
from iqprobe.core.code import Layer
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, parse_json
from iqprobe.core.literal import LiteralError, read_whole
from iqprobe.core.paths import FieldPath, Span, as_dict, dig, format_path
from iqprobe.core.result import Call
from iqprobe.schemas.validate import UnusableSchema, fits

_CODES = {"missing": "ARG_MISSING_REQUIRED", "type": "ARG_WRONG_TYPE", "invalid": "ARG_INVALID"}


def check_fit(
    case: Case,
    call: Call,
    name_at: FieldPath | None,
    arguments_at: FieldPath | None,
    within: Span | None = None,
    typed_by: Layer | None = None,
) -> list[Finding]:
    """Unwraps the call's arguments if the real ones sit one level down. A wrong type is blamed on `typed_by`."""
    if case.tools is None:
        case.skip("tools")
        return []
    tool = case.tools.get(call.name)
    if tool is None:
        return [Finding("UNKNOWN_TOOL", _unknown(call.name, list(case.tools)), name_at, within=within)]
    if not isinstance(tool.schema, dict):
        return []
    findings = []
    if len(call.args) == 1 and (inner := _wrapped(call.args, tool.schema)) is not None:
        message = f"name={call.name} the arguments are inside {next(iter(call.args))!r}"
        findings.append(Finding("ARGS_WRAPPED", message, arguments_at, within=within))
        call.args = inner
        call.repairs.append("unwrapped")
    try:
        found = case.tools.violations(tool, call.args)
    except UnusableSchema as error:
        case.skip(f"schema of {call.name}: {error}")
        return findings
    for violation in found:
        place = f" {format_path(violation.at)}:" if violation.at else ""
        message = f"name={call.name}{place} {violation.message}"
        layer = _who_typed(dig(call.args, *violation.at), typed_by) if violation.kind == "type" else None
        findings.append(Finding(_CODES[violation.kind], message, arguments_at, within=within, layer=layer))
    return findings


def _who_typed(value: Any, typed_by: Layer | None) -> Layer | None:
    """A server's parser may leave "2" unconverted, but none could make a number of "two"."""
    if typed_by or not isinstance(value, str):
        return typed_by
    try:
        read_whole(value)
    except LiteralError:
        return "model"
    return None


def _unknown(name: str, offered: list[str]) -> str:
    from difflib import get_close_matches

    if not offered:
        return f"the model called {clip(name)!r}, and no tools were offered"
    nearest = get_close_matches(name[:100], offered, n=1)
    hint = f"the nearest is {nearest[0]!r}; " if nearest else ""
    return f"no tool is named {clip(name)!r}; {hint}offered: {clip(', '.join(offered))}"


def _wrapped(args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any] | None:
    ((key, inner),) = args.items()
    if key not in ("arguments", "input") or key in as_dict(dig(schema, "properties")):
        return None
    if not schema.get("properties") and fits(args, schema) and inner not in ({}, "{}"):
        return None  # a free-form schema may really take such a key
    try:
        inner = parse_json(inner) if isinstance(inner, str) else inner
    except JSONDecodeError:
        return None
    return inner if isinstance(inner, dict) and fits(inner, schema) else None
