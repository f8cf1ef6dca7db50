"""The user's options for a source that is not on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class FetchOptions:
    runs: Path = Path("runs")
    model: str | None = None
    headers: Sequence[str] = ()  # for a URL, never for the hub
    timeout: float | None = None
    announce: Callable[[str], None] = lambda message: None
