"""What a request asked for, in terms that every protocol shares."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from iqprobe.core.paths import FieldPath


class PastCall(NamedTuple):
    id: str | None
    name: str
    arguments: Any
    at: FieldPath


@dataclass(slots=True)
class Turn:
    """One message of the history. Each tool result is a turn of its own."""

    role: str
    at: FieldPath
    text: str | None = None
    calls: list[PastCall] = field(default_factory=list)
    result_id: str | None = None
    has_reasoning: bool = False


@dataclass(slots=True)
class Asked:
    tools: Any = None  # the declarations as written
    tools_at: FieldPath = ("tools",)
    choice: Literal["auto", "none", "required"] = "auto"
    forced_names: tuple[str, ...] = ()
    stream: bool | None = None  # None where the body does not say
    limit: int | None = None
    turns: list[Turn] = field(default_factory=list)
    server_state: bool = False  # history or tools live on the server, so the request is not the whole story
