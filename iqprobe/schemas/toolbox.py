"""The tools of a request, read once: an agent sends the same list on every turn."""

import heapq
import marshal
from functools import cached_property, lru_cache
from typing import Any

from iqprobe.schemas.tools import Tool, tools_by_name
from iqprobe.schemas.validate import CompiledSchema, compile_schema
from iqprobe.schemas.violations import Violation

_LONGEST_NAME = 100  # characters of a name that are compared
_SHORTLIST = 5


class Toolbox(dict[str, Tool]):
    """Tools by name. A tool's schema is compiled when it is first needed."""

    def __init__(self, declared: Any) -> None:
        super().__init__(tools_by_name(declared))
        self._schemas: dict[str, CompiledSchema] = {}

    def violations(self, tool: Tool, arguments: Any) -> list[Violation]:
        """Raises UnusableSchema."""
        if tool.name not in self._schemas:
            self._schemas[tool.name] = compile_schema(tool.schema)
        return self._schemas[tool.name].violations(arguments)

    def nearest_name(self, name: str) -> str | None:
        """difflib is slow, so it only sees the few names that share the most pairs of letters with this one."""
        from difflib import get_close_matches

        pairs = _letter_pairs(name)
        shortlist = heapq.nsmallest(_SHORTLIST, self, key=lambda offered: len(pairs ^ self._pairs[offered]))
        return next(iter(get_close_matches(name[:_LONGEST_NAME], shortlist, n=1)), None)

    @cached_property
    def _pairs(self) -> dict[str, set[str]]:
        return {name: _letter_pairs(name) for name in self}


def _letter_pairs(name: str) -> set[str]:
    name = name[:_LONGEST_NAME].lower()
    return {name[start : start + 2] for start in range(len(name))}


def open_toolbox(declared: Any) -> Toolbox:
    # The key is the list's content, so a list that its owner changes is read again.
    try:
        return _cached(marshal.dumps(declared, 2))
    except ValueError:  # it holds something other than plain values
        return Toolbox(declared)


@lru_cache(maxsize=256)
def _cached(content: bytes) -> Toolbox:
    return Toolbox(marshal.loads(content))
