"""Does a recovered call fit the tools that were offered?"""

from itertools import islice
from json import JSONDecodeError
from typing import Any

from iqprobe.checks.argument_tokens import check_argument_tokens
from iqprobe.checks.case import Case
from iqprobe.core import limits
from iqprobe.core.code import Layer
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, parse_json
from iqprobe.core.literal import LiteralError, read_whole
from iqprobe.core.paths import FieldPath, Span, as_dict, as_text, dig, format_path
from iqprobe.core.result import Call
from iqprobe.schemas.toolbox import Toolbox
from iqprobe.schemas.tools import Tool
from iqprobe.schemas.validate import UnusableSchema
from iqprobe.schemas.violations import Violation

_CODES = {"missing": "ARG_MISSING_REQUIRED", "type": "ARG_WRONG_TYPE", "invalid": "ARG_INVALID"}
_NAMES_SHOWN = 100
_MASK = "******"


def check_fit(
    case: Case,
    call: Call,
    name_at: FieldPath | None,
    arguments_at: FieldPath | None,
    within: Span | None = None,
    typed_by: Layer | None = None,
) -> list[Finding]:
    """Unwraps the call's arguments if the real ones sit one level down. A wrong type is blamed on `typed_by`."""
    findings = list(check_argument_tokens(case, call, arguments_at, within))
    if case.tools is None:
        case.skip("tools")
        return findings
    tool = case.tools.get(call.name)
    if tool is None:
        case.unknown_calls += 1
        will_be_listed = case.unknown_calls <= limits.FINDINGS_PER_CODE
        message = describe_unknown(call.name, case.tools) if will_be_listed else f"no tool is named {call.name!r}"
        return [*findings, Finding("UNKNOWN_TOOL", message, name_at, within=within)]
    if not isinstance(tool.schema, dict):
        return findings
    try:
        if len(call.args) == 1 and (inner := _wrapped_arguments(call.args, tool, case.tools)) is not None:
            message = f"the arguments of {call.name} are inside the extra key {next(iter(call.args))!r}"
            findings.append(Finding("ARGS_WRAPPED", message, arguments_at, within=within))
            call.args = inner
            call.repairs.append("unwrapped")
        violations = case.tools.violations(tool, call.args)
    except UnusableSchema as error:
        case.skip(f"schema of {call.name}: {error}")
        return findings
    for violation in violations:
        if case.exchange.body_masked and _is_masked(call, violation):
            case.skip(f"a masked argument of {call.name}")
            continue
        place = f", at {clip(format_path(violation.at))}" if violation.at else ""
        message = f"in the call to {call.name}{place}: {violation.message}"
        layer = _who_typed(dig(call.args, *violation.at), typed_by) if violation.kind == "type" else None
        findings.append(Finding(_CODES[violation.kind], message, arguments_at, within=within, layer=layer))
    return findings


def _is_masked(call: Call, violation: Violation) -> bool:
    """A stored reply has asterisks in place of a secret, so the value that the model wrote can't be checked."""
    return violation.kind == "invalid" and _MASK in as_text(dig(call.args, *violation.at))


def _who_typed(value: Any, typed_by: Layer | None) -> Layer | None:
    """A server's parser may leave "2" unconverted, but none could make a number of "two"."""
    if typed_by or not isinstance(value, str):
        return typed_by
    try:
        read_whole(value)
    except LiteralError:
        return "model"
    return None


def describe_unknown(name: str, tools: Toolbox) -> str:
    if not tools:
        return f"the model called {clip(name)!r}, and no tools were offered"
    nearest = tools.nearest_name(name)
    hint = f"the nearest is {nearest!r}; " if nearest else ""
    return f"no tool is named {clip(name)!r}; {hint}offered: {clip(', '.join(islice(tools, _NAMES_SHOWN)))}"


def _wrapped_arguments(args: dict[str, Any], tool: Tool, tools: Toolbox) -> dict[str, Any] | None:
    """The real arguments, if they sit inside one extra key. Raises UnusableSchema."""
    ((key, inner),) = args.items()
    properties = as_dict(tool.schema.get("properties"))
    if key not in ("arguments", "input") or key in properties:
        return None
    if not properties and not tools.violations(tool, args) and inner not in ({}, "{}"):
        return None  # a free-form schema may really take such a key
    try:
        inner = parse_json(inner) if isinstance(inner, str) else inner
    except JSONDecodeError:
        return None
    return inner if isinstance(inner, dict) and not tools.violations(tool, inner) else None
