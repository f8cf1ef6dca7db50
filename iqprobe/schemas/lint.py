"""What is wrong with a tool list before any model sees it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from iqprobe.core import limits
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, type_name
from iqprobe.core.paths import FieldPath, as_dict, as_list, as_text, dig, format_path
from iqprobe.schemas.restrictions import COMBINERS, Restriction
from iqprobe.schemas.tools import Shape, Tool, read_tools
from iqprobe.schemas.validate import UnusableSchema, standard_schema, violations
from iqprobe.schemas.walk import Subschema, schema_path, subschemas

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# The shapes that allow more than OpenAI does.
_WIDE_NAMES = {
    **dict.fromkeys(("gemini", "mcp"), re.compile(r"[A-Za-z0-9_.:-]{1,128}")),
    "anthropic": re.compile(r"[A-Za-z0-9_-]{1,128}"),
}
_MOST_STRICT_TOOLS, _MOST_OPTIONAL_IN_STRICT = 20, 24  # in one request to Anthropic
_USUAL_DEPTH = 3
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


class Target(NamedTuple):
    """The protocol that a tool list is being converted for."""

    shape: Shape
    restrictions: tuple[Restriction, ...]


def lint_tools(declared: Any, refused_by: Mapping[Restriction, list[str]], target: Target | None) -> list[Finding]:
    """`refused_by` names those who have each restriction. With a target, the list is judged as it will be converted."""
    entries = declared if isinstance(declared, list) else [declared]
    tools = [tool for tool in read_tools(entries) if not tool.built_in]
    findings = [
        Finding("TOOL_SCHEMA_INVALID", f"entry {index} is a JSON {type_name(entry)}, not a tool", request_at=(index,))
        for index, entry in enumerate(entries)
        if not isinstance(entry, dict) or not entry
    ]
    findings += _duplicate_names(tools)
    findings += _too_much_strictness(tools, target)
    if target is None:
        findings += _mixed_shapes(tools, entries)
    for tool in tools:
        findings += [
            *_bad_name(tool, target),
            *_missing_fields(tool, target),
            *_schema_faults(tool, refused_by, target),
        ]
    # Only so many findings of one code are listed, and an error must not be among those left out.
    return sorted(findings, key=lambda finding: not finding.is_error)


def _finding(code: str, tool: Tool, message: str, at: FieldPath | None = None, **options: Any) -> Finding:
    label = clip(tool.name, 70) or f"the tool at {format_path(tool.at)}"
    return Finding(code, f"{label}: {message}", request_at=at or tool.at, **options)


def _duplicate_names(tools: list[Tool]) -> Iterator[Finding]:
    first: dict[tuple[FieldPath, str], Tool] = {}
    for tool in tools:
        namespace = tool.at[:1] if "tools" in tool.at else ()
        if tool.name and (earlier := first.setdefault((namespace, tool.name), tool)) is not tool:
            yield _finding("TOOL_NAME_INVALID", tool, f"the tool at {format_path(earlier.at)} has this name too")


def _too_much_strictness(tools: list[Tool], target: Target | None) -> Iterator[Finding]:
    for_anthropic = [tool for tool in tools if (target.shape if target else tool.shape) == "anthropic"]
    strict = [tool for tool in for_anthropic if tool.declaration.get("strict") is True]
    optional = sum(
        name not in as_list(part.schema.get("required"))
        for tool in strict
        for part in subschemas(tool.schema, ())
        for name in as_dict(part.schema.get("properties"))
    )
    for number, most, what in (
        (len(strict), _MOST_STRICT_TOOLS, "strict tools"),
        (optional, _MOST_OPTIONAL_IN_STRICT, "optional properties in strict tools"),
    ):
        if number > most:
            message = f"Anthropic rejects more than {most} {what}, and the list has {number}"
            fix = 'Take "strict": true off some of the tools.'
            yield Finding("TOOL_KEYWORD_UNSUPPORTED", message, level="error" if target else None, fix=fix)


def _mixed_shapes(tools: list[Tool], entries: list[Any]) -> Iterator[Finding]:
    # Without a schema, an unwrapped tool fits any of the unwrapped shapes.
    shapes = {tool.shape: tool for tool in reversed(tools) if tool.schema is not None or tool.shape != "flat"}
    if "nested" in shapes:
        shapes = {tool.shape: tool for tool in reversed(tools)}
    if len(shapes) > 1:
        listed = ", ".join(
            f"{tool.name or format_path(tool.at)} is {shape}" for shape, tool in reversed(shapes.items())
        )
        yield Finding("TOOL_SHAPES_MIXED", f"the list mixes shapes: {listed}")
    for tool in tools:
        if tool.shape == "nested" and dig(entries, *tool.at[:-1], "type") != "function":
            yield _finding("TOOL_SHAPES_MIXED", tool, '"type": "function" is missing beside "function"')
        if tool.shape == "nested" and schema_path(tool)[-1] != "parameters":
            yield _finding("TOOL_SHAPES_MIXED", tool, f"its schema is under {schema_path(tool)[-1]}, not parameters")


def _bad_name(tool: Tool, target: Target | None) -> Iterator[Finding]:
    wide_name = _WIDE_NAMES.get(target.shape if target else tool.shape)
    if not tool.name:
        yield _finding("TOOL_NAME_INVALID", tool, "it has no name")
    elif not _NAME.fullmatch(tool.name):
        why = "is longer than 64 characters" if _NAME.fullmatch(tool.name[:64]) else "has an illegal character"
        tolerated = wide_name and wide_name.fullmatch(tool.name)
        message = f"its name {why}" + (" for OpenAI" if tolerated else "")
        yield _finding("TOOL_NAME_INVALID", tool, message, level="warning" if tolerated else None)


def _missing_fields(tool: Tool, target: Target | None) -> Iterator[Finding]:
    missing = [] if tool.description.strip() else ["description"]
    schema, key = tool.schema, schema_path(tool)[-1]
    if schema is None:
        missing.append("parameters")
    elif isinstance(schema, dict) and not schema.keys() & {"$ref", *COMBINERS}:
        wanted = ["type", "properties"]
        if schema.get("properties"):
            wanted.append("required")
        missing += [f"{key}.{name}" for name in wanted if schema.get(name) is None]
    if target and target.shape == "anthropic" and isinstance(schema, dict) and "type" not in schema:
        message = 'Anthropic rejects a schema without "type" at the top level'
        yield _finding("TOOL_FIELD_MISSING", tool, message, level="error", fix='Add "type": "object".')
    elif missing:
        yield _finding("TOOL_FIELD_MISSING", tool, f"it has no {', '.join(missing)}")


def _schema_faults(tool: Tool, refused_by: Mapping[Restriction, list[str]], target: Target | None) -> Iterator[Finding]:
    if tool.schema is None:
        return
    at = schema_path(tool)
    parts = list(subschemas(tool.schema, at))
    if reason := _why_invalid(tool, parts):
        yield _finding("TOOL_SCHEMA_INVALID", tool, reason, at)
    for part in parts:
        where = f" at {format_path(part.at[len(at) :])}" if part.at != at else ""
        if unknown := _unknown_required(part):
            yield _finding("TOOL_REQUIRED_UNKNOWN", tool, f"required{where} names {clip(', '.join(unknown))}", part.at)
        for restriction, names in refused_by.items():
            if found := restriction.find(tool, part.schema):
                level = "error" if target and restriction in target.restrictions else None
                message = f"{_who_rejects(restriction, names)} {found}{where}"
                yield _finding("TOOL_KEYWORD_UNSUPPORTED", tool, message, part.at, level=level, fix=restriction.fix)
    if (depth := _depth(tool.schema, tool.schema, {})) > _USUAL_DEPTH:
        yield _finding("TOOL_SCHEMA_TOO_DEEP", tool, f"its arguments nest {depth} levels deep", at)


def _who_rejects(restriction: Restriction, names: list[str]) -> str:
    if not restriction.is_certain:
        return f"{' and '.join(names)} may reject"
    return f"{names[0]} rejects" if len(names) == 1 else f"{' and '.join(names)} reject"


def _why_invalid(tool: Tool, parts: list[Subschema]) -> str:
    if not isinstance(tool.schema, dict):
        return f"its schema is a JSON {type_name(tool.schema)}, not an object"
    for part in parts:
        declared = part.schema.get("type")
        where = format_path(part.at[len(tool.at) :])
        if declared is None:
            declared = []
        kinds = declared if isinstance(declared, list) else [declared]
        for kind in kinds:
            if (as_text(kind).lower() if tool.shape == "gemini" else kind) not in _TYPES:
                return f"{where} has the type {clip(repr(kind), 40)}; the types are {', '.join(_TYPES)}"
        if isinstance(part.schema.get("required"), bool):
            return f"{where} has a boolean `required`, which must be a list of names on the object"
    if standard_schema(tool.schema).get("type", "object") != "object":
        return f"its schema is of type {tool.schema['type']}, and arguments are always an object"
    try:
        violations({}, tool.schema)
    except UnusableSchema as error:
        return f"its schema is invalid: {error}"
    return ""


def _unknown_required(part: Subschema) -> list[str]:
    """Properties that may come from elsewhere, such as a branch or a reference, are not looked for."""
    schema = part.schema
    if part.is_branch or schema.keys() & {"$ref", "patternProperties", *COMBINERS}:
        return []
    declared = as_dict(schema.get("properties"))
    return [name for name in as_list(schema.get("required")) if isinstance(name, str) and name not in declared]


def _depth(schema: Any, root: Any, known: dict[str, int]) -> int:
    """Levels of objects. An array adds none of its own, and a reference is followed once."""
    if isinstance(schema, list):
        return max((_depth(branch, root, known) for branch in schema), default=0)
    if not isinstance(schema, dict):
        return 0
    reference = as_text(schema.get("$ref"))
    if reference.startswith("#/") and reference not in known and len(known) < limits.NESTING // 4:
        known[reference] = 0
        known[reference] = _depth(dig(root, *reference[2:].split("/")), root, known)
    properties = as_dict(schema.get("properties"))
    inner = 1 + _depth(list(properties.values()), root, known) if properties else 0
    beside = _depth([schema[key] for key in ("items", *COMBINERS) if key in schema], root, known)
    return max(inner, beside, known.get(reference, 0))
