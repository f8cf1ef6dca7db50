"""What is wrong with a tool list before any model sees it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from iqprobe.core import limits
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, type_name
from iqprobe.core.paths import FieldPath, as_dict, as_list, as_text, dig, format_path
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.schemas.validate import UnusableSchema, standard_schema, violations
from iqprobe.schemas.walk import Part, schema_path, subschemas

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# Gemini and MCP allow more.
_WIDE_NAME = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
_DEEPEST = 3
_COMBINERS = ("anyOf", "oneOf", "allOf")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_NOT_IN_GEMINI = (
    *("$schema", "$ref", "$defs", "additionalProperties", "propertyNames", "patternProperties", "const"),
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"),
)


class Rejection(NamedTuple):
    who: str
    protocols: tuple[str, ...]  # converting to one of these makes it an error
    what: Callable[[Tool, Part], str]  # empty if this part of the schema is accepted
    fix: str


def _at_top(keywords: tuple[str, ...]) -> Callable[[Tool, Part], str]:
    def what(tool: Tool, part: Part) -> str:
        found = [keyword for keyword in keywords if keyword in part.schema and part.schema is tool.schema]
        return f"{found[0]} at the top level" if found else ""

    return what


def _array_without_items(tool: Tool, part: Part) -> str:
    is_array = as_text(part.schema.get("type")).lower() == "array"
    return "an array without items" if is_array and not part.schema.keys() & {"items", "prefixItems"} else ""


def _loose_pattern(tool: Tool, part: Part) -> str:
    pattern = as_text(part.schema.get("pattern"))
    if pattern and not (pattern.startswith("^") and pattern.endswith("$")):
        return "a pattern that is not anchored"
    return "\\d in a pattern" if "\\d" in pattern else ""


def _not_openapi(tool: Tool, part: Part) -> str:
    """Only Gemini's `parameters` is so narrow, and a conversion never writes that key."""
    narrow = tool.shape == "gemini" and "parameters" in tool.declaration
    return ", ".join(keyword for keyword in _NOT_IN_GEMINI if narrow and keyword in part.schema)


def _not_strict(tool: Tool, part: Part) -> str:
    properties = as_dict(part.schema.get("properties"))
    if tool.declaration.get("strict") is not True or tool.shape == "anthropic" or not properties:
        return ""
    if part.schema.get("additionalProperties") is not False:
        return 'a strict tool without "additionalProperties": false'
    required = set(map(as_text, as_list(part.schema.get("required"))))
    return "a strict tool with an optional property" if properties.keys() - required else ""


_OPENAI = ("openai-chat", "openai-responses")
REJECTIONS = (
    Rejection("OpenAI and Anthropic reject", (*_OPENAI, "anthropic"), _at_top(_COMBINERS),
        "Move the choice into one property, or split the tool."),
    Rejection("OpenAI rejects", _OPENAI, _at_top(("enum", "not")), "Move it into a property."),
    Rejection("OpenAI and Gemini reject", _OPENAI, _array_without_items, 'Add "items" with the elements\' schema.'),
    Rejection("OpenAI rejects", _OPENAI, _not_strict,
        'List every property in required, and set "additionalProperties": false on each object.'),
    Rejection("llama.cpp may reject", (), _loose_pattern, "Anchor the pattern with ^ and $, and write [0-9] for \\d."),
    Rejection("Gemini's `parameters` rejects", (), _not_openapi, "Rename `parameters` to `parametersJsonSchema`."),
)  # fmt: skip


def lint_tools(declared: Any, target: str | None = None) -> list[Finding]:
    """Errors first. With a `target` protocol, the list is judged as it will be once converted."""
    entries = declared if isinstance(declared, list) else [declared]
    tools = [tool for tool in read_tools(entries) if not tool.built_in]
    findings = [
        Finding("TOOL_SCHEMA_INVALID", f"entry {index} is a JSON {type_name(entry)}, not a tool", request_at=(index,))
        for index, entry in enumerate(entries)
        if not isinstance(entry, dict) or not entry
    ]
    findings += _duplicates(tools)
    findings += () if target else _shapes(tools, entries)
    for tool in tools:
        findings += [*_name(tool, target), *_fields(tool), *_schema(tool, target)]
    return _capped(sorted(findings, key=lambda finding: not finding.is_error))


def _finding(code: str, tool: Tool, message: str, at: FieldPath | None = None, **options: Any) -> Finding:
    label = clip(tool.name, 70) or f"the tool at {format_path(tool.at)}"
    return Finding(code, f"{label}: {message}", request_at=at or tool.at, **options)


def _capped(findings: list[Finding]) -> list[Finding]:
    kept, seen, totals = [], Counter[str](), Counter(finding.code for finding in findings)
    for finding in findings:
        seen[finding.code] += 1
        if seen[finding.code] <= limits.FINDINGS_PER_CODE:
            kept.append(finding)
        if seen[finding.code] == limits.FINDINGS_PER_CODE < totals[finding.code]:
            finding.message += f" (and {totals[finding.code] - limits.FINDINGS_PER_CODE:,} more of this code)"
    return kept


def _duplicates(tools: list[Tool]) -> Iterator[Finding]:
    first: dict[tuple[FieldPath, str], Tool] = {}
    for tool in tools:
        namespace = tool.at[:1] if "tools" in tool.at else ()
        if tool.name and (earlier := first.setdefault((namespace, tool.name), tool)) is not tool:
            yield _finding("TOOL_NAME_INVALID", tool, f"the tool at {format_path(earlier.at)} has this name too")


def _shapes(tools: list[Tool], entries: list[Any]) -> Iterator[Finding]:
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


def _name(tool: Tool, target: str | None) -> Iterator[Finding]:
    is_wide = target == "gemini" if target else tool.shape in ("gemini", "mcp")
    if not tool.name:
        yield _finding("TOOL_NAME_INVALID", tool, "it has no name")
    elif not _NAME.fullmatch(tool.name):
        why = "is longer than 64 characters" if _NAME.fullmatch(tool.name[:64]) else "has an illegal character"
        tolerated = is_wide and _WIDE_NAME.fullmatch(tool.name)
        message = f"its name {why}" + (" for OpenAI" if tolerated else "")
        yield _finding("TOOL_NAME_INVALID", tool, message, level="warning" if tolerated else None)


def _fields(tool: Tool) -> Iterator[Finding]:
    missing = [] if tool.description.strip() else ["description"]
    schema, key = tool.schema, schema_path(tool)[-1]
    if schema is None:
        missing.append("parameters")
    elif isinstance(schema, dict) and not schema.keys() & {"$ref", *_COMBINERS}:
        wanted = ("type", "properties", *(("required",) if schema.get("properties") else ()))
        missing += [f"{key}.{name}" for name in wanted if schema.get(name) is None]
    if missing:
        yield _finding("TOOL_FIELD_MISSING", tool, f"it has no {', '.join(missing)}")


def _schema(tool: Tool, target: str | None) -> Iterator[Finding]:
    if tool.schema is None:
        return
    at = schema_path(tool)
    parts = list(subschemas(tool.schema, at))
    if reason := _invalid(tool, parts):
        yield _finding("TOOL_SCHEMA_INVALID", tool, reason, at)
    for part in parts:
        where = f" at {format_path(part.at[len(at) :])}" if part.at != at else ""
        if unknown := _unknown_required(part):
            yield _finding("TOOL_REQUIRED_UNKNOWN", tool, f"required{where} names {clip(', '.join(unknown))}", part.at)
        for who, protocols, what, fix in REJECTIONS:
            if found := what(tool, part):
                level = "error" if target in protocols else None
                yield _finding("TOOL_KEYWORD_UNSUPPORTED", tool, f"{who} {found}{where}", part.at, level=level, fix=fix)
    if (depth := _depth(tool.schema, tool.schema, {})) > _DEEPEST:
        yield _finding("TOOL_SCHEMA_TOO_DEEP", tool, f"its arguments nest {depth} levels deep", at)


def _invalid(tool: Tool, parts: list[Part]) -> str:
    if not isinstance(tool.schema, dict):
        return f"its schema is a JSON {type_name(tool.schema)}, not an object"
    for part in parts:
        declared = part.schema.get("type")
        where = format_path(part.at[len(tool.at) :])
        for kind in [] if declared is None else declared if isinstance(declared, list) else [declared]:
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


def _unknown_required(part: Part) -> list[str]:
    """Properties that may come from elsewhere, such as a branch or a reference, are not looked for."""
    schema = part.schema
    if part.is_branch or schema.keys() & {"$ref", "patternProperties", *_COMBINERS}:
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
    beside = _depth([schema[key] for key in ("items", *_COMBINERS) if key in schema], root, known)
    return max(inner, beside, known.get(reference, 0))
