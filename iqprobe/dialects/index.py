"""One pattern that finds every marker of every row, and what each marker may begin."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

from iqprobe.dialects import framing
from iqprobe.dialects.forms import any_of, first_literal, fixed_start, to_pattern
from iqprobe.dialects.framing import Thought
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes import SHAPES, Reader
from iqprobe.dialects.suffixes import SUFFIXED_STARTS
from iqprobe.dialects.syntax import Syntax
from iqprobe.dialects.table import DIALECTS

Matcher = Callable[[str, int], re.Match[str] | None]
QUOTES = ("`", "~~~")


class Opening(NamedTuple):
    """One way for a call to begin."""

    syntax: Syntax
    in_section: bool
    marker: str
    form: str


class Attempt(NamedTuple):
    match: Matcher
    read: Reader
    syntax: Syntax
    in_section: bool


class Marker:
    """What may begin where the scan has found this text."""

    def __init__(self, text: str, index: "Index") -> None:
        self.text = text
        self._index = index
        self._openings = [
            found for found in index.openings if text.startswith(found.marker) and (found.marker or not text)
        ]
        self.is_quote = text.startswith(QUOTES)
        self.has_suffix = text in SUFFIXED_STARTS
        self.may_open_answer = text.startswith(framing.ANSWER_MARKERS)
        self.closes = [thought for thought in index.thoughts if text in thought.closes]

    @cached_property
    def attempts(self) -> list[Attempt]:
        """Each row's preferred start comes before any row's lenient one."""
        ranked = []
        for syntax, in_section, _, form in self._openings:
            body = SHAPES[syntax.row.shape]
            for rank, start in enumerate(body.starts(syntax)):
                pattern = re.compile(to_pattern(form) + (f"(?={start})" if start else ""))
                ranked.append((rank, Attempt(pattern.match, body.read, syntax, in_section)))
        return [attempt for _, attempt in sorted(ranked, key=lambda entry: entry[0])]

    @cached_property
    def beginnings(self) -> list[tuple[Matcher, Syntax]]:
        """The fixed markers that a call begins with, for calls that go wrong before their name is read."""
        return [
            (re.compile(to_pattern(fixed_start(form))).match, syntax)
            for syntax, in_section, marker, whole in self._openings
            if not syntax.weak and marker.startswith(("<", "[", "]")) and marker not in self._index.tokens
            for form in ((whole, syntax.section_head) if in_section else (whole,))
        ]

    @cached_property
    def opens(self) -> list[tuple[Matcher, Thought]]:
        thoughts = (thought for thought in self._index.thoughts if self._may_begin(thought.open))
        return [(re.compile(to_pattern(thought.open)).match, thought) for thought in thoughts]

    @cached_property
    def token(self) -> Matcher:
        patterns = [to_pattern(form, capture=False) for form in self._index.tokens if self._may_begin(form)]
        final = [re.escape(token) + r"(?=\s*+\Z)" for token in framing.FINAL_TOKENS if token == self.text]
        any_token = [framing.ANY_TOKEN] if self.text.startswith(framing.TOKEN_STARTS) else []
        return re.compile("|".join([*patterns, *final, *any_token]) or "(?!)").match

    def _may_begin(self, form: str) -> bool:
        return bool(form) and self.text.startswith(first_literal(form))


class Index(dict[str, Marker]):
    def __init__(self, rows: tuple[Dialect, ...]) -> None:
        self.openings = [opening for row in rows for form in (row.call, *row.also) for opening in _openings(row, form)]
        own = (row.thought.partition("{reasoning}") for row in rows if row.thought)
        self.thoughts = [*(Thought(head, (tail.strip(),)) for head, _, tail in own), *framing.THOUGHTS]
        self.tokens = [*(token for row in rows for token in row.tokens), *framing.TOKENS]
        markers = {
            *(opening.marker for opening in self.openings),
            *map(first_literal, self.tokens),
            *(thought.open if thought.is_prose else first_literal(thought.open) for thought in self.thoughts),
            *(close for thought in self.thoughts for close in thought.closes),
            *framing.TOKEN_STARTS,
            *framing.FINAL_TOKENS,
            *SUFFIXED_STARTS,
            *QUOTES,
        }
        self.search = re.compile(any_of(sorted(markers - {""}))).search

    def __missing__(self, text: str) -> Marker:
        self[text] = Marker(text, self)
        return self[text]


def _openings(row: Dialect, form: str) -> list[Opening]:
    syntax = Syntax(row, form)
    # A call that begins with its name has the marker "", and is looked for only at the start of the text.
    marker = syntax.marker or ("" if syntax.head.strip() else "[" if row.array or row.shape == "python" else "{")
    openings = [Opening(syntax, False, marker, syntax.head)]
    if row.section:
        wrapped, head = Syntax(row, form), syntax.section_head
        wrapped.weak = row.weak
        openings.insert(0, Opening(wrapped, True, first_literal(head), f"{head} {syntax.head}"))
    return openings


@lru_cache(maxsize=64)
def index_for(own_rows: tuple[Dialect, ...]) -> Index:
    """The user's rows come before the table's."""
    return Index((*own_rows, *DIALECTS.values()))
