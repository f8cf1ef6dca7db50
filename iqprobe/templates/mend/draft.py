"""A template on its way to being mended, and a change that is proposed for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from iqprobe.templates.mend.tags import Edit, Source, edited

_SIGNATURE = "iqprobe: "


class Stage(IntEnum):
    """The order of a preamble's parts. Each may rely on what the earlier ones have done."""

    DEFINITIONS = auto()
    CONTENT = auto()
    ROLES = auto()
    LATE_INSTRUCTIONS = auto()
    FIRST_INSTRUCTIONS = auto()
    NO_INSTRUCTIONS = auto()
    JOINING = auto()
    CALLS = auto()
    LAST = auto()


class Preamble(NamedTuple):
    """Jinja that goes in front of the template, and writes nothing."""

    stage: Stage
    jinja: str


class Change(NamedTuple):
    why: str  # one sentence, for the comment above the change and for the report
    edits: Sequence[Edit] = ()
    preamble: Preamble | None = None
    uncommented: Sequence[Edit] = ()  # edits that only follow from the others
    appended: str = ""  # Jinja that goes after the template
    blames: int | None = None  # the place in the source that causes the fault, if no edit is there

    @property
    def position(self) -> int | None:
        return self.edits[0].start if self.edits and self.blames is None else self.blames


@dataclass(frozen=True)
class Draft:
    body: str  # the template's own text, with the edits so far
    preambles: tuple[Preamble, ...] = ()

    @cached_property
    def source(self) -> Source:
        return Source(self.body)

    @cached_property
    def _preamble_text(self) -> str:
        return "".join(preamble.jinja for preamble in sorted(self.preambles, key=lambda preamble: preamble.stage))

    @property
    def text(self) -> str:
        return self._preamble_text + self.body

    def changed(self, change: Change) -> "Draft":
        why, preambles = _SIGNATURE + change.why, self.preambles
        if change.preamble:
            commented = change.preamble._replace(jinja=f"{{#- {why} #}}\n{change.preamble.jinja.strip()}\n")
            if commented not in preambles:
                preambles = (*preambles, commented)
        comments = {self.source.comment(edit.start, why) for edit in change.edits}
        body = edited(self.body, [*comments, *change.edits, *change.uncommented])
        if change.appended:  # Jinja drops a template's last line break, so that must not become text
            body = body.removesuffix("\n") + f"{{# {why} -#}}\n{change.appended}\n"
        return Draft(body, preambles)

    def body_line(self, line: int | None) -> int | None:
        """The line of `body` that is this line of `text`."""
        above = self._preamble_text.count("\n")
        return line - above if line and line > above else None

    def original_line(self, line: int, original: str) -> int | None:
        """The line of the unchanged template that this line of `body` came from."""
        matcher = SequenceMatcher(None, original.split("\n"), self.body.split("\n"))
        for _, old_start, old_end, start, end in matcher.get_opcodes():
            if start < line <= end and old_start < old_end:
                return min(old_start + line - start, old_end)
        return None
