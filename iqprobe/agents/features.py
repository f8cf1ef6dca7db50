"""The ways in which an agent's request differs from the plainest one. Each can be taken away on its own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from iqprobe.agents.shape import Message, ParameterKind, Shape, ToolKind

_TOOL_TITLES: dict[ToolKind, str] = {
    "no_required": "a tool whose schema has no `required`",
    "no_parameters": "a tool with no parameters",
    "deferred": "a tool with `defer_loading`",
    "namespace": "tools in a namespace",
    "web_search": "the built-in tool web_search",
}
_PARAMETER_TITLES: dict[ParameterKind, str] = {
    "number": "a parameter that is a number",
    "boolean": "a parameter that is a boolean",
    "enum": "a parameter with `enum`",
    "default": "a parameter with `default`",
    "bounds": "an integer with `minimum`, `exclusiveMinimum` or a large `maximum`",
    "min_length": "a parameter with `minLength`",
    "max_length": "a parameter with a large `maxLength`",
    "max_items": "a parameter with `maxItems`",
    "pattern": "a parameter with `pattern`",
    "untyped": "a parameter with no `type`",
    "strings": "a parameter that is a list of strings",
    "objects": "a parameter that is a list of objects",
    "object": "a parameter that is an object",
    "undescribed": "a nested parameter with no description",
}


class Feature(NamedTuple):
    name: str  # its key in an agent's `settings`
    title: str
    place: Literal["options", "messages", "tools"]
    remove: Callable[[Shape], Shape]


def features(shape: Shape) -> list[Feature]:
    return [*_option_features(shape), *_message_features(shape), *_tool_features(shape)]


def without(shape: Shape, removed: Iterable[Feature]) -> Shape:
    for feature in removed:
        shape = feature.remove(shape)
    return shape


def _option_features(shape: Shape) -> Iterator[Feature]:
    for name in shape.options:
        yield Feature(name, f"the field `{name}`", "options", partial(_without_entry, "options", name))
    if (name := shape.limit_field) == "max_completion_tokens":
        yield Feature(name, f"the field `{name}`", "options", partial(replace, limit_field="max_tokens"))


def _message_features(shape: Shape) -> Iterator[Feature]:
    roles = [message.role for message in shape.opening]
    if "developer" in roles:
        yield Feature("developer", "a message with the role developer", "messages", _without_developer)
    if "system" in roles[1:]:
        yield Feature("late_system", "a system message after the user's", "messages", _without_late_system)
    if any(first == second for first, second in pairwise(roles)):
        yield Feature("repeated_role", "two messages of one role in a row", "messages", _without_repeated_roles)
    if shape.result_in_parts or any(message.parts for message in shape.opening):
        yield Feature("parts", "content that is a list of parts", "messages", _without_parts)
    if shape.empty_content is None:
        yield Feature("null_content", "null content beside a call", "messages", partial(replace, empty_content=""))


def _tool_features(shape: Shape) -> Iterator[Feature]:
    for tool in shape.tool_kinds:
        yield Feature(tool, _TOOL_TITLES[tool], "tools", partial(_without_kind, "tool_kinds", tool))
    for kind in shape.parameter_kinds:
        yield Feature(kind, _PARAMETER_TITLES[kind], "tools", partial(_without_kind, "parameter_kinds", kind))
    for name in shape.tool_fields:
        yield Feature(name, f"`{name}` in a tool", "tools", partial(_without_entry, "tool_fields", name))
    for name in shape.schema_fields:
        yield Feature(name, f"`{name}` in a tool's schema", "tools", partial(_without_entry, "schema_fields", name))


def _without_entry(attribute: str, name: str, shape: Shape) -> Shape:
    kept = {key: value for key, value in getattr(shape, attribute).items() if key != name}
    return replace(shape, **{attribute: kept})  # type: ignore[arg-type]


def _without_kind(attribute: str, kind: str, shape: Shape) -> Shape:
    kept = tuple(each for each in getattr(shape, attribute) if each != kind)
    return replace(shape, **{attribute: kept})  # type: ignore[arg-type]


def _without_developer(shape: Shape) -> Shape:
    opening = (Message("system", each.parts) if each.role == "developer" else each for each in shape.opening)
    return replace(shape, opening=tuple(opening))


def _without_late_system(shape: Shape) -> Shape:
    first, *later = shape.opening
    return replace(shape, opening=(first, *(message for message in later if message.role != "system")))


def _without_repeated_roles(shape: Shape) -> Shape:
    runs = groupby(shape.opening, key=lambda message: message.role)
    return replace(shape, opening=tuple(next(run) for _, run in runs))


def _without_parts(shape: Shape) -> Shape:
    return replace(shape, opening=tuple(Message(message.role) for message in shape.opening), result_in_parts=False)
