"""A fix as data, so that a script can apply it."""

import shlex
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

    @property
    def flags(self) -> str:
        """The flags to set, as they are typed in a shell."""
        return shlex.join(word for flag in self.set.items() for word in flag if word is not None)

    def describe(self, program: str) -> str:
        """The same change in words. `program` is what the user calls the server."""
        changes = []
        if self.set:
            changes.append(f"with {self.flags}")
        if self.env:
            changes.append(f"with {_assignments(self.env)} in its environment")
        if self.remove:
            changes.append(f"without {' or '.join(self.remove)}")
        sentences = [f"Restart {program} {', and '.join(changes)}."] if changes else []
        if self.agent_env:
            sentences.append(f"Start the agent with {_assignments(self.agent_env)} in its environment.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {key: list(value) if key == "remove" else dict(value) for key, value in values.items() if value}


def _assignments(variables: Mapping[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
