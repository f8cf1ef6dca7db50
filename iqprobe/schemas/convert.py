"""Tool declarations from any shape into one protocol's."""

import re
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_text, dig, format_path
from iqprobe.schemas.tools import SCHEMA_KEYS, Shape, Tool, read_tools
from iqprobe.schemas.validate import standard_schema


class Target(NamedTuple):
    shape: Shape
    schema_key: str
    options: tuple[str, ...]  # a declaration's other fields
    needs_schema: bool = False


class Converted(NamedTuple):
    tools: Any
    losses: list[str]  # what the target has no place for


TARGETS = {
    "openai-chat": Target("nested", "parameters", ("strict",)),
    "openai-responses": Target("flat", "parameters", ("strict", "defer_loading"), needs_schema=True),
    "anthropic": Target(
        "anthropic",
        "input_schema",
        ("strict", "defer_loading", "cache_control", "input_examples", "allowed_callers", "eager_input_streaming"),
        needs_schema=True,
    ),
    "ollama": Target("nested", "parameters", ()),
    "gemini": Target("gemini", "parametersJsonSchema", ("response", "responseJsonSchema", "behavior")),
}
_DATED_TYPE = re.compile(r"_\d{8}$|toolset")


def convert_tools(declared: Any, protocol_name: str) -> Converted:
    """Every declaration in the protocol's shape, with a line for each thing that had to be left out."""
    if protocol_name not in TARGETS:
        raise BadInput(f"{protocol_name!r} is not a protocol that iqprobe knows", f"Choose from {', '.join(TARGETS)}.")
    target = TARGETS[protocol_name]
    entries = declared if isinstance(declared, list) else [declared]
    losses = [f"[{index}] is not an object" for index, entry in enumerate(entries) if not isinstance(entry, dict)]
    functions, built_ins = [], []
    for tool in read_tools(entries):
        label = tool.name or as_text(tool.declaration.get("type")) or format_path(tool.at)
        if tool.built_in and _home(tool) == protocol_name:
            built_ins.append(dig(entries, *(tool.at[:-1] if tool.shape == "nested" else tool.at)))
        elif tool.built_in:
            losses.append(f"{label}: a built-in tool of {_home(tool)}, which {protocol_name} does not have")
        else:
            options = _options(tool, entries)
            lost = [key for key, value in options.items() if key not in target.options and value not in (None, False)]
            losses += [f"{label}: {protocol_name} has no place for {key!r}" for key in lost]
            if "tools" in tool.at:
                losses.append(f"{label}: taken out of its namespace")
            functions.append(_write(tool, target, {key: options[key] for key in target.options if key in options}))
    return Converted(_gathered(functions, target) + built_ins, losses)


def from_chat_tools(declared: Any, protocol_name: str) -> Any:
    """A chat request's tools for another protocol. Only chat's own shape is converted, so what is broken stays so."""
    target = TARGETS[protocol_name]
    if not isinstance(declared, list) or target.shape == "nested":
        return declared
    converted: list[Any] = []
    others: list[Any] = []
    for entry in declared:
        if isinstance(dig(entry, "function"), dict):
            tool = next(read_tools(entry))
            options = _options(tool, entry)
            if target.shape == "gemini":
                options.pop("strict", None)  # there it is a mode of the request
            converted.append(_write(tool, target, options))
        else:
            (others if target.shape == "gemini" else converted).append(entry)
    return _gathered(converted, target) + others


def _home(tool: Tool) -> str:
    """The protocol that a built-in tool belongs to."""
    kind = as_text(tool.declaration.get("type"))
    if tool.shape == "nested":
        return "openai-chat"
    return "gemini" if not kind else "anthropic" if _DATED_TYPE.search(kind) else "openai-responses"


def _options(tool: Tool, declared: Any) -> dict[str, Any]:
    outer = dig(declared, *tool.at[:-1]) if tool.shape == "nested" else {}
    known = ("type", "function", "name", "description", *SCHEMA_KEYS)
    return {key: value for key, value in (outer | tool.declaration).items() if key not in known}


def _write(tool: Tool, target: Target, options: dict[str, Any]) -> dict[str, Any]:
    function: dict[str, Any] = {
        key: tool.declaration[key] for key in ("name", "description") if key in tool.declaration
    }
    if tool.schema is not None:
        is_openapi = tool.shape == "gemini" and "parameters" in tool.declaration
        function[target.schema_key] = standard_schema(tool.schema) if is_openapi else tool.schema
    elif target.needs_schema:
        function[target.schema_key] = {"type": "object", "properties": {}}
    if target.shape == "nested":
        return {"type": "function", "function": function | options}
    if target.shape == "flat":
        # Responses alone takes a tool as strict unless told otherwise.
        return {"type": "function", **function, **({} if tool.shape == "flat" else {"strict": False}), **options}
    return function | options


def _gathered(functions: list[Any], target: Target) -> list[Any]:
    return [{"functionDeclarations": functions}] if functions and target.shape == "gemini" else functions
