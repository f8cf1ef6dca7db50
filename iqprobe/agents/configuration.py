"""How to point an agent at an endpoint. A configuration never holds a key."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_NO_KEY = "EMPTY"  # an agent refuses to start without a key, even if the server needs none


@dataclass(frozen=True, slots=True)
class Configuration:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    key_variable: str | None = None  # the user puts the key in it; None if the endpoint needs no key
    file: str | None = None
    content: str | None = None  # what to put in that file


class Target(NamedTuple):
    url: str  # the API's root, such as http://localhost:8000/v1
    model: str
    key_header: str | None = None  # None if the endpoint needs no key
    context: int | None = None  # in tokens, if the agent is to be told

    def configuration(
        self,
        command: list[str],
        key_variable: str,
        env: dict[str, str] | None = None,
        file: str | None = None,
        content: str | None = None,
    ) -> Configuration:
        if self.key_header:
            return Configuration(command, env or {}, key_variable, file, content)
        return Configuration(command, (env or {}) | {key_variable: _NO_KEY}, None, file, content)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
