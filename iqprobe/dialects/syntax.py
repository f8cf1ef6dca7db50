"""One spelling of a dialect's call, with the patterns that read it. Each is compiled when it is first needed."""

import re
from functools import cached_property

from iqprobe.dialects.forms import first_literal, first_tag, fixed_start, to_pattern
from iqprobe.dialects.rows import Dialect

NEVER = "(?!)"


def _either(*patterns: str) -> str:
    return "(?:" + ("|".join(dict.fromkeys(filter(None, patterns))) or NEVER) + ")"


class Syntax:
    def __init__(self, row: Dialect, form: str) -> None:
        self.row = row
        self.head, body, self.tail = form.partition("{body}")
        self.has_body = bool(body)
        self.section_head, _, self.section_tail = row.section.partition("{calls}")
        self.marker = first_literal(self.head)
        self.weak = row.weak or not self.marker
        self.ends_in_name = self.head.rstrip().endswith("{name}")
        self.argument_head, _, self.argument_tail = row.argument.partition("{value}")
        self.nests = "{key}" in self.argument_tail
        # White space that the form puts around a value is no part of it.
        self.pad_before = self.argument_head[len(self.argument_head.rstrip()) :]
        self.pad_after = self.argument_tail[: len(self.argument_tail) - len(self.argument_tail.lstrip())]

    @cached_property
    def _closers(self) -> tuple[str, str, str]:
        """Patterns for the call's first closing marker, the rest of them, and the section's."""
        tail = self.tail.strip()
        first = first_tag(tail) or tail
        rest = tail[len(first) :]
        return (
            self._or_other_ends(to_pattern(first, capture=False)),
            to_pattern(rest, capture=False),
            self._section_close,
        )

    def _or_other_ends(self, pattern: str) -> str:
        others = [to_pattern(end, capture=False) for end in self.row.other_ends]
        return _either(pattern, *others) if others else pattern

    @property
    def _section_close(self) -> str:
        return to_pattern(self.section_tail, capture=False)

    @cached_property
    def _close(self) -> str:
        """What ends a call's arguments."""
        own = to_pattern(first_tag(self.tail.replace("((", "").replace("))", "")))
        return self._or_other_ends(own) or self._section_close or NEVER

    @cached_property
    def _open(self) -> str:
        heads = (form.partition("{body}")[0] for form in (self.row.call, *self.row.also, self.section_head))
        return _either(*(to_pattern(fixed_start(head)) for head in heads))

    @cached_property
    def ending(self) -> re.Pattern[str]:
        """Always matches. Its groups say which closing markers are there; repeats of the last are skipped."""
        first, rest, section = self._closers
        repeats = rf"(?:\s*+{first})*+" if self.tail.lstrip().startswith("<") and not rest else ""
        groups = (rf"(?:\s*+({part}))?" if part else "()" for part in (first, rest))
        return re.compile("".join(groups) + repeats + rf"(?:\s*+({section or NEVER}))?")

    @cached_property
    def repeat(self) -> re.Pattern[str]:
        """The header without its opening tag, as when a second call shares the first one's markers."""
        rest = self.head.partition(">")[2]
        return re.compile(rf"\s*+{to_pattern(rest)}(?=\{{)" if first_literal(rest) and "{name}" in rest else NEVER)

    @cached_property
    def close(self) -> re.Pattern[str]:
        return re.compile(self._close)

    @cached_property
    def spaced_close(self) -> re.Pattern[str]:
        return re.compile(r"\s*+" + self._close)

    @cached_property
    def loose_close(self) -> re.Pattern[str]:
        return re.compile(rf"\s*+(?:{self.boundary.pattern}|\Z)")

    @cached_property
    def open(self) -> re.Pattern[str]:
        return re.compile(self._open)

    @cached_property
    def boundary(self) -> re.Pattern[str]:
        """Where a broken call stops: at a closing marker (group 1), or where the next call begins."""
        closer = "" if self._close.startswith("`") else self._close
        return re.compile(f"({_either(closer, *self._closers[1:])})|{self._open}")

    @cached_property
    def close_then_open(self) -> re.Pattern[str]:
        """A closing marker with another call right after it."""
        return re.compile(rf"{_either(self._close, *self._closers[1:])}(?=\s*+{self._open})")

    @cached_property
    def argument(self) -> re.Pattern[str]:
        return re.compile(r"\s*+" + self.inner_argument.pattern)

    @cached_property
    def inner_argument(self) -> re.Pattern[str]:
        # Where a tag is named after its key, a closing tag would pass for one.
        closer = f"(?!{to_pattern(fixed_start(self.argument_tail))}|{self._close})"
        pad = f"(?:{re.escape(self.pad_before)})?" if self.pad_before else ""
        return re.compile(closer + to_pattern(self.argument_head) + pad)

    @cached_property
    def argument_marker(self) -> str:
        return first_literal(self.argument_head)

    @cached_property
    def _value_close(self) -> str:
        return to_pattern(self.argument_tail, capture=False)

    @cached_property
    def value_end(self) -> re.Pattern[str]:
        """A value's closing tag counts only before the next argument or the end of the call."""
        return re.compile(rf"{self._value_close}(?=\s*+(?:{re.escape(self.argument_marker)}|{self._close}))")

    @cached_property
    def value_edge(self) -> re.Pattern[str]:
        """A value's closing tag (group 1) or its opening one."""
        return re.compile(f"({self._value_close})|{to_pattern(self.argument_head, capture=False)}")

    @cached_property
    def loose_value_end(self) -> re.Pattern[str]:
        """Where a last value ends if a closing tag is missing: its own (group 1), or the call's."""
        outer = _either(self._close, *self._closers[1:])
        after = rf"\s*+(?:\Z|{self._open})"
        return re.compile(rf"({self._value_close})(?=\s*+{outer}|{after})|(?={outer}(?:\s*+{outer}){{0,2}}{after})")
