"""Find out why an LLM endpoint's tool calls break, and what to change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iqprobe.api import check, diff, parse_text, retry_message
    from iqprobe.core.finding import Finding
    from iqprobe.core.result import Call, Result
    from iqprobe.differ.changes import Change, Diff

__version__ = "0.1.0"
__all__ = ["Call", "Change", "Diff", "Finding", "Result", "check", "diff", "parse_text", "retry_message"]

# Each name is imported at its first use, since every command and child process runs this file.
_MODULES = {
    **dict.fromkeys(("check", "diff", "parse_text", "retry_message"), "iqprobe.api"),
    "Finding": "iqprobe.core.finding",
    **dict.fromkeys(("Call", "Result"), "iqprobe.core.result"),
    **dict.fromkeys(("Change", "Diff"), "iqprobe.differ.changes"),
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'iqprobe' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_MODULES[name]), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
