"""Everything that reaches the terminal passes through here: keys are masked, and text stays text."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

from iqprobe.store.masking import mask_json, mask_stream, mask_text

if TYPE_CHECKING:
    from rich.console import Console

Part = str | tuple[str, str]  # text, or text and its style

# Controls, line separators, direction overrides, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Chinese and Japanese have no spaces, and break after any character. A path or a flag is never broken.
_WIDE = "\u2e80-\u9fff\uff00-\uffef"
_WORD = rf"(?:[{_WIDE}][，。！？；：、]?|[^ {_WIDE}]+) *| +"  # slow to compile, so that waits until a text is wrapped


def visible(text: str) -> str:
    """Text on one line, with whatever a terminal would act on written as its escape."""
    return _UNSAFE.sub(lambda unsafe: unsafe[0].encode("unicode_escape").decode(), mask_text(text))


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _line_breaks(text: str, width: int, hang: int) -> list[int]:
    from rich.cells import cell_len

    breaks, used = [], 0
    for word in re.finditer(_WORD, text):
        if used > hang and used + cell_len(word[0].rstrip()) > width:
            breaks.append(word.start())
            used = hang
        used += cell_len(word[0])
    return breaks


class Screen:
    def __init__(self, *, stderr: bool = False) -> None:
        self._stderr = stderr

    @property
    def file(self) -> TextIO:
        return sys.stderr if self._stderr else sys.stdout

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=self._stderr, markup=False, highlight=False, emoji=False)

    @cached_property
    def is_terminal(self) -> bool:
        # The checks are in this order so that a pipe, the usual case in scripts, does not wait for rich to load.
        return (self.file.isatty() or "FORCE_COLOR" in os.environ) and self.console.is_terminal

    @property
    def width(self) -> int:
        return self.console.width if self.is_terminal else 100

    def line(self, *parts: Part, indent: int = 0, hang: int = 2, wrap: bool = True) -> None:
        """A terminal wraps the line under a hanging indent. A pipe gets it whole, so that logs can be searched."""
        styled = [(visible(part), "") if isinstance(part, str) else (visible(part[0]), part[1]) for part in parts]
        plain = " " * indent + "".join(text for text, _ in styled)
        if not self.is_terminal:
            print(plain.rstrip(), file=self.file)
            return
        from rich.text import Text

        breaks = _line_breaks(plain, self.width, indent + hang) if wrap else []
        for number, row in enumerate(Text.assemble(" " * indent, *styled).divide(breaks)):
            row.rstrip()
            if number > 0:
                row.pad_left(indent + hang)
            self.console.print(row, soft_wrap=True)

    def field(self, label: str, *parts: Part, wrap: bool = True) -> None:
        self.line((f"{label:<10}", "dim"), *parts, hang=10, wrap=wrap)

    def command(self, *words: str) -> None:
        """Never wrapped, so that it can be pasted."""
        self.line((shlex.join(map(mask_text, words)), "bold"), indent=2, wrap=False)

    def json(self, value: Any, *, indent: int | None = None) -> None:
        plain_ascii = "utf" not in (self.file.encoding or "").lower()
        text = json.dumps(mask_json(value), ensure_ascii=plain_ascii, indent=indent)
        # JSON leaves some controls and separators as they are; their escapes mean the same.
        text = _UNSAFE.sub(lambda unsafe: "\n" if unsafe[0] == "\n" else f"\\u{ord(unsafe[0]):04x}", text)
        print(text, file=self.file, flush=True)

    def raw(self, data: bytes) -> None:
        """The exact bytes for a pipe or a file. A terminal gets them with its controls made visible."""
        data = mask_stream(data)
        if self.file.isatty():
            lines = data.decode("utf-8", "backslashreplace").split("\n")
            print("\n".join(map(visible, lines)), file=self.file)
        else:
            self.file.flush()
            self.file.buffer.write(data)
            self.file.buffer.flush()

    @contextmanager
    def waiting(self, message: str) -> Iterator[None]:
        if not self.file.isatty():
            yield
            return
        from rich.text import Text

        with self.console.status(Text(visible(message)), spinner="dots" if "utf" in self.console.encoding else "line"):
            yield
