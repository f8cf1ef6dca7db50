"""Is a tool's declaration in a rendered prompt, whole? Templates write tools in many forms, so only words count."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_dict, as_list, as_text
from iqprobe.schemas.tools import Tool
from iqprobe.schemas.walk import subschemas

_ESCAPED_CHARACTER = re.compile(r"\\+u([0-9a-fA-F]{4})")
_ESCAPED_SPACE = re.compile(r"\\+[nrtbf]")
_NOT_A_WORD = re.compile(r"[\W_]+")
_PIECES_SHOWN = 5


class _Piece(NamedTuple):
    what: str
    text: str
    is_essential: bool = False  # without it, the model can't choose the tool or name its arguments


class PromptWords:
    """A prompt without its punctuation and escapes."""

    def __init__(self, prompt: str) -> None:
        self._words = _words(prompt)

    def loss(self, tool: Tool) -> Finding | None:
        """What the prompt lacks of the tool. It is a warning if that is only detail."""
        name = clip(tool.name, 70)
        if not self._has(tool.name):
            return Finding("TOOLS_IGNORED", f"{name}: the tool never reaches the model")
        lost = [piece for piece in _pieces(tool) if not self._has(piece.text)]
        if not lost:
            return None
        lost.sort(key=lambda piece: not piece.is_essential)
        listed = ", ".join(piece.what for piece in lost[:_PIECES_SHOWN])
        if len(lost) > _PIECES_SHOWN:
            listed += f" and {len(lost) - _PIECES_SHOWN} more"
        return Finding(
            "TOOLS_IGNORED",
            f"{name}: the prompt lacks {listed}",
            level="error" if lost[0].is_essential else "warning",
            template_need="renders each tool's whole declaration",
        )

    def _has(self, text: str) -> bool:
        return _words(text) in self._words


def _words(text: str) -> str:
    unescaped = _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), text)
    return _NOT_A_WORD.sub("", html.unescape(_ESCAPED_SPACE.sub("", unescaped))).casefold()


def _pieces(tool: Tool) -> Iterator[_Piece]:
    yield _Piece("its description", tool.description, is_essential=True)
    for part in subschemas(tool.schema, ()):
        for name, schema in as_dict(part.schema.get("properties")).items():
            shown = clip(name, 40)
            yield _Piece(f"the parameter {shown}", name, is_essential=not part.at)
            yield _Piece(f"the description of {shown}", as_text(as_dict(schema).get("description")))
        for value in map(as_text, as_list(part.schema.get("enum"))):
            yield _Piece(f"the allowed value {clip(value, 40)}", value)
