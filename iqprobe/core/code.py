"""One row of the catalog."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

Level = Literal["error", "warning"]
Layer = Literal["transport", "server", "template", "model", "client"]


class Code(NamedTuple):
    name: str
    layer: Layer
    level: Level
    meaning: str
    fix: str
    # By server name. `{tool_parser}` and `{reasoning_parser}` stand for that server's names for the model's syntax.
    server_fixes: Mapping[str, str] = MappingProxyType({})
    # Codes that are a symptom of this one when both are found.
    explains: tuple[str, ...] = ()
    # The endpoint could not be tested: exit status 2, and no failure file.
    untested: bool = False
