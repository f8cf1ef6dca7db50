"""What is found in a text, and the state that the shapes' readers share while they read it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from iqprobe.core.literal import LiteralError
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.syntax import Syntax
from iqprobe.schemas.tools import Tool

MISSING_MARKER = "missing closing marker"
CUT_OFF = "the text ends inside the call"


@dataclass(slots=True)
class TextCall:
    start: int
    end: int
    row: Dialect
    name: str
    args: dict[str, Any]
    repairs: list[str]
    id: str | None = None
    weak: bool = False  # no marker proves that it was meant as a call
    bad_json: bool = False  # a strict JSON reader rejects it
    guessed: tuple[str, ...] = ()  # keys of raw values that were read as JSON with no schema to say so
    may_be_example: bool = False  # JSON in a fence or an envelope, which is a call only at the end of the text
    is_labelled: bool = False  # it stands under a key such as "tool_calls"

    def lacks_marker(self) -> None:
        if MISSING_MARKER not in self.repairs:
            self.repairs.append(MISSING_MARKER)


@dataclass(slots=True)
class Broken:
    """An attempt at a call that can't be read without guessing."""

    start: int
    end: int
    row: Dialect | None  # None if several dialects begin that way
    reason: str
    cut: bool = False
    weak: bool = False
    marker_end: int | None = None  # set if only the opening marker could be read


@dataclass(slots=True)
class Mark:
    """Text that is neither prose nor a call."""

    start: int
    end: int
    kind: Literal["token", "thought", "fence"]


Piece = TextCall | Broken | Mark


class Source:
    """A text being read. `cut` says whether it was cut short; None if that is not known."""

    text: str
    tools: Mapping[str, Tool] | None
    cut: bool | None
    # Defaults stand on the class, since most texts never change them.
    section: Syntax | None = None  # whose wrapper is open
    failed_until = 0  # how far failed readings have looked, so that no text is read many times
    may_nest = True  # false once a search for a call inside a value has failed
    _searches: dict[re.Pattern[str], tuple[int, re.Match[str] | None]] | None = None

    def search(self, pattern: re.Pattern[str], position: int) -> re.Match[str] | None:
        """`pattern.search`, remembered: many unclosed markers would each look through the rest of the text."""
        if self._searches is None:
            self._searches = {}
        elif last := self._searches.get(pattern):
            since, found = last
            if since <= position and (found is None or found.start() >= position):
                return found
        found = pattern.search(self.text, position)
        self._searches[pattern] = position, found
        return found

    def offers(self, name: str) -> bool:
        return self.tools is not None and name in self.tools

    def schema(self, name: str) -> Any:
        tool = self.tools.get(name) if self.tools else None
        return tool.schema if tool else None

    def follows_only_space(self, start: int, end: int) -> bool:
        return end - start < 100 and not self.text[start:end].strip()

    def finish(self, syntax: Syntax, call: TextCall) -> TextCall:
        """Take in the closing markers after a call's body."""
        ending = syntax.ending.match(self.text, call.end)
        assert ending
        first, rest, section = ending.groups()
        if first is None or rest is None:
            call.lacks_marker()
        if section:
            self.section = None
        call.end, call.weak = ending.end(), syntax.weak
        return call

    def broken(self, syntax: Syntax, start: int, position: int, reason: str, cut: bool = False) -> Broken:
        """A call that failed at `position`. It runs to its closing marker, or to the next call."""
        text, first_failure = self.text, start >= self.failed_until
        self.failed_until = max(self.failed_until, position)
        # An unclosed string runs on into the next call, which is sound.
        if first_failure and not cut and (close_then_open := syntax.close_then_open.search(text, start, position)):
            return Broken(start, close_then_open.end(), syntax.row, "a string in it is never closed", weak=syntax.weak)
        if cut:
            return Broken(start, len(text), syntax.row, CUT_OFF, True, syntax.weak)
        if syntax.weak:
            return Broken(start, max(position, start + 1), syntax.row, reason, weak=True)
        boundary = self.search(syntax.boundary, position)
        end = len(text) if boundary is None else boundary.start()
        if boundary and boundary[1] and (ending := syntax.ending.match(text, end)):
            end = max(ending.end(), boundary.end())
        return Broken(start, end, syntax.row, reason)

    def bad_literal(self, syntax: Syntax, start: int, error: LiteralError) -> Broken:
        near = self.text[error.position : error.position + 20]
        # The text runs out inside an unclosed string, yet it ends as a whole call does.
        if error.cut and not self.cut and not syntax.weak and self._ends_closed(syntax):
            return Broken(start, len(self.text), syntax.row, "a string in it is never closed")
        return self.broken(syntax, start, error.position, f"{error} at {near!r}", error.cut)

    def _ends_closed(self, syntax: Syntax) -> bool:
        closers = tuple(filter(None, (syntax.tail.strip(), syntax.section_tail.strip())))
        return self.text.rstrip().endswith(closers)
