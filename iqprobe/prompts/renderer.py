"""The seam between the detectors and whatever turns a chat request into a prompt."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class Prompt(NamedTuple):
    text: str
    run: str | None = None  # the recording, if a live server rendered it

    @property
    def title(self) -> str:
        return "the server's rendered prompt" if self.run else "the prompt that the template renders"


class PromptRenderer(Protocol):
    """A template in the sandbox, or a live server. It remembers its answers, so asking twice costs nothing."""

    async def render(self, requests: Sequence[dict[str, Any]]) -> list[Prompt | None]:
        """The prompt of each chat request, or None where it is refused. A server gets them all at once."""

    async def unknown_tokens(self, markers: list[str]) -> list[str]:
        """Those of the markers that are known not to be single tokens of the model's vocabulary."""
