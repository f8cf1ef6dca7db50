"""What a request asked for, in terms that every protocol shares."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import FieldPath

Choice = Literal["auto", "none", "required"]


class PastCall(NamedTuple):
    id: str | None
    name: str
    arguments: Any
    at: FieldPath
    arguments_at: FieldPath = ()
    as_text: bool = True  # the protocol carries arguments as JSON text


@dataclass(slots=True)
class Turn:
    """One message of the history. Each tool result is a turn of its own."""

    role: str  # as Chat names it, where it is one of the protocol's own
    at: FieldPath
    text: str | None = None
    calls: list[PastCall] = field(default_factory=list)
    result_id: str | None = None
    result_name: str | None = None
    has_reasoning: bool = False  # in any form, even empty or encrypted
    reasoning: str = ""  # its readable text
    odd_role: str | None = None  # as written, if the protocol does not use it there


@dataclass(slots=True)
class RequestView:
    tools: Any = None  # the declarations as written
    tools_at: FieldPath = ("tools",)
    choice: Choice = "auto"
    choice_at: FieldPath = ("tool_choice",)
    forced_names: tuple[str, ...] = ()  # the only tools that may be called
    stream: bool | None = None  # None where the body does not say
    limit: int | None = None
    turns: list[Turn] = field(default_factory=list)
    server_state: bool = False  # history or tools live on the server, so the request is not the whole story
    continues: str | None = None  # the id of the stored reply or conversation that the server is to go on from
    stored_conversation: str | None = None  # the id of the conversation to which the server adds this exchange
    protocol: str = "openai-chat"
    needs_ids: bool = True  # results are matched to calls by id, not by name or order
    found_tools: list[Any] = field(default_factory=list)  # declared inside the history, as by a tool search
    hidden_tools: bool = False  # the provider adds functions that the request does not name
    may_trim: bool = False  # the request lets the server shorten the history
    wants_json: bool = False  # the answer's text must be JSON


def decoded(arguments: Any) -> Any:
    """Arguments as a value. No arguments are an empty object, and a text that is not JSON stays as it is."""
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    if not arguments.strip():
        return {}
    try:
        value = json_or_none(arguments)
    except OverLimit:
        return arguments
    return arguments if value is None else value
