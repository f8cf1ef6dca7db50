"""A fix as data, so that a script can apply it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from iqprobe.core.paths import as_dict, as_list


@dataclass(frozen=True, slots=True)
class Action:
    set: Mapping[str, str | None] = field(default_factory=dict)  # the server's flags; None for a switch
    remove: tuple[str, ...] = ()  # flags to take out, if they are there
    env: Mapping[str, str] = field(default_factory=dict)  # the server's environment
    agent_env: Mapping[str, str] = field(default_factory=dict)  # the agent's environment

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Action":
        flags, env, agent_env = (as_dict(stored.get(key)) for key in ("set", "env", "agent_env"))
        return cls(flags, tuple(map(str, as_list(stored.get("remove")))), env, agent_env)

    def __bool__(self) -> bool:
        return bool(self.to_dict())

    def __or__(self, other: "Action") -> "Action":
        """Both changes. Where they disagree, `other` wins."""
        flags = {flag: value for flag, value in self.set.items() if flag not in other.remove} | dict(other.set)
        removed = tuple(flag for flag in dict.fromkeys(self.remove + other.remove) if flag not in flags)
        return Action(flags, removed, {**self.env, **other.env}, {**self.agent_env, **other.agent_env})

    def to_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {key: list(value) if key == "remove" else dict(value) for key, value in values.items() if value}
