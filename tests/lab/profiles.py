"""How a lab server is configured: healthy, or with one known fault."""

import shlex
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

GRANITE = "granite"
_TEMPLATE_FLAGS = {"--chat-template", "--chat-template-file"}


class Profile(NamedTuple):
    cause: str | None = None  # the code that `iqprobe doctor` must give as the cause
    layer: str | None = None
    flags: str = ""
    edits: tuple[tuple[str, str], ...] = ()  # replacements made in the model's own template
    model: str = GRANITE  # the real model, or on vLLM and SGLang a scripted family
    thought: int = 2  # how many sentences a scripted model thinks for
    env: Mapping[str, str] = MappingProxyType({})
    server: str = "llama.cpp"

    def edited(self, template):
        for old, new in self.edits:
            if old not in template:
                raise ValueError(f"the model's template no longer holds {old!r}")
            template = template.replace(old, new)
        return template

    def after(self, action):
        """The profile once a user has followed a finding's `action`, as --json gives it."""
        added = action.get("set", {})
        kept = {flag: values for flag, values in _by_flag(self.flags).items() if flag not in action.get("remove", ())}
        flags = kept | {flag: [] if value is None else [value] for flag, value in added.items()}
        return self._replace(
            flags=shlex.join(word for flag, values in flags.items() for word in (flag, *values)),
            edits=() if _TEMPLATE_FLAGS & added.keys() else self.edits,
            env={**self.env, **action.get("env", {})},
        )


def _by_flag(flags):
    by_flag = {}
    for word in shlex.split(flags):
        if word.startswith("-"):
            values = by_flag[word] = []
        else:
            values.append(word)
    return by_flag
