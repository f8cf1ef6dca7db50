"""The form of an agent's requests, without any of its text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# A kind of tool, beside the plain function that every agent has.
ToolKind = Literal["no_required", "no_parameters", "deferred", "namespace", "web_search"]
# A kind of parameter, beside the plain string that every agent has.
ParameterKind = Literal[
    "number", "boolean", "enum", "default", "bounds", "min_length", "max_length", "max_items", "pattern",
    "untyped", "strings", "objects", "object", "undescribed",
]  # fmt: skip


class Message(NamedTuple):
    role: str
    parts: int = 0  # how many parts of text its content has; 0 if the content is a string


class Size(NamedTuple):
    """Of an agent's first request in an empty project, in tokens of Granite 4's vocabulary."""

    text: int = 0  # the messages, and the descriptions in the tools
    schemas: int = 0  # the rest of the tools, written as JSON


@dataclass(frozen=True, slots=True)
class Shape:
    protocol: str
    opening: tuple[Message, ...]  # the first request's messages; the last user message asks the question
    size: Size
    limit: int | None = None  # the output limit that it asks for
    limit_field: str = "max_tokens"
    options: Mapping[str, Any] = field(default_factory=dict)  # the request's other fields
    tool_kinds: tuple[ToolKind, ...] = ()
    parameter_kinds: tuple[ParameterKind, ...] = ()
    tool_fields: Mapping[str, Any] = field(default_factory=dict)  # beside each tool's name
    schema_fields: Mapping[str, Any] = field(default_factory=dict)  # at the top of a tool's schema
    result_in_parts: bool = False  # a tool's result is a list of parts, and not a string
    empty_content: str | None = ""  # the content of an assistant message that has only calls
    is_blank_beside_reasoning: bool = False  # that content is "" and not null if the message has reasoning
    namespace_size: Size = field(default_factory=Size)  # apart from `size`, since some servers drop these tools
    # By an object's type, the only fields that it keeps when it sends the model's turn back.
    kept_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
