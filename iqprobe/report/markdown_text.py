"""Text from a model, a server or a user, written so that Markdown shows it as text."""

import re

from iqprobe.core.jsontext import clip
from iqprobe.report.terminal.screen import visible, visible_lines


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)


def fenced(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{visible_lines(text)}\n{ticks}"


def code_span(text: str) -> str:
    text = visible(text) or " "
    ticks, space = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def prose(text: str) -> str:
    """A fix keeps its own code spans, and gets one around each word that a tracker could take for markup or a link."""
    markup = r"`([^`]+)`(?:\s+|$)|\S*(?:[\\`*<>\[\]&#@~$|]|\b_|://|www\.)\S*\s*"
    words = re.sub(markup, lambda word: code_span(word[1] or word[0].strip()) + " ", visible(clip(text, 2000)))
    return words.rstrip()
