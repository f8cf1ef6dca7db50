"""The tools of a request, read once: an agent sends the same list on every turn."""

import json
import marshal
from functools import lru_cache
from typing import Any

from iqprobe.schemas.tools import Tool, tools_by_name
from iqprobe.schemas.validate import Violation, validator_for, violations


class Toolbox(dict[str, Tool]):
    """Tools by name, each with its validator once that has been needed."""

    def __init__(self, declared: Any) -> None:
        super().__init__(tools_by_name(declared))
        self._validators: dict[str, Any] = {}

    def violations(self, tool: Tool, arguments: Any) -> list[Violation]:
        """Raises UnusableSchema."""
        validator = self._validators.get(tool.name)
        if validator is None:
            validator = self._validators[tool.name] = validator_for(json.dumps(tool.schema))
        try:
            if validator.is_valid(arguments):
                return []
        except ValueError:
            pass  # explained below
        return violations(arguments, tool.schema)


def open_toolbox(declared: Any) -> Toolbox:
    # The key is the list's content, so a list that its owner changes is read again.
    try:
        return _cached(marshal.dumps(declared, 2))
    except ValueError:  # it holds something other than plain values
        return Toolbox(declared)


@lru_cache(maxsize=256)
def _cached(content: bytes) -> Toolbox:
    return Toolbox(marshal.loads(content))
