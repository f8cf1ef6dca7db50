"""A template's source as Jinja's own lexer reads it, with the place of each token, so that it can be edited."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from jinja2 import Environment, TemplateSyntaxError

_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_KEYWORDS = frozenset({"if", "elif", "else", "in", "is", "not", "and", "or", "for", "set", "do"})


class Token(NamedTuple):
    kind: str  # the lexer's: name, string, integer, operator or data
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """A string's text without its quotes, so that `a.role` and `a['role']` have the same words."""
        return self.text[1:-1] if self.kind == "string" else self.text


class Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


def replacing(tokens: Sequence[Token], text: str = "") -> Edit:
    return Edit(tokens[0].start, tokens[-1].end, text)


@dataclass(frozen=True, slots=True)
class Tag:
    """One `{% ... %}` or `{{ ... }}`. Its methods take and give positions in `tokens`."""

    opener: str  # with its sign for white space, such as "{%-"
    closer: str
    start: int
    end: int
    tokens: tuple[Token, ...]

    @property
    def keyword(self) -> str:
        """The statement, such as "for". It is empty for a tag that writes a value."""
        return self.text_at(0) if self.opener.startswith("{%") else ""

    def text_at(self, position: int) -> str:
        return self.tokens[position].text if 0 <= position < len(self.tokens) else ""

    def mentions(self, *words: str) -> bool:
        return any(token.word in words for token in self.tokens)

    def find(self, *texts: str) -> Iterator[int]:
        """Each position at which these tokens follow each other."""
        for position in range(len(self.tokens)):
            if all(self.text_at(position + offset) == text for offset, text in enumerate(texts)):
                yield position

    def outside_brackets(self, *texts: str) -> list[int]:
        found, position = [], 0
        while position < len(self.tokens):
            if self.text_at(position) in texts:
                found.append(position)
            position = self.partner(position) + 1 if self.text_at(position) in _OPENERS else position + 1
        return found

    def partner(self, bracket: int) -> int:
        """The other bracket of a pair. The lexer has checked that there is one."""
        step = 1 if self.text_at(bracket) in _OPENERS else -1
        position, depth = bracket, step
        while depth:
            position += step
            depth += (self.text_at(position) in _OPENERS) - (self.text_at(position) in _CLOSERS)
        return position

    def value_start(self, last: int) -> int:
        """Where a value such as `call.function['name']` begins, given its last token."""
        position = last
        while True:
            if self.text_at(position) in _CLOSERS:
                position = self.partner(position)
                if not self._ends_value(position - 1):
                    return position
                position -= 1
            elif self.text_at(position - 1) == ".":
                position -= 2
            else:
                return position

    def fields(self, *names: str) -> Iterator[slice]:
        """The tokens of each value that ends in `.name` or `['name']`."""
        for position, token in enumerate(self.tokens):
            if token.word not in names:
                continue
            if self.text_at(position - 1) == "." and self.text_at(position + 1) != "(":
                yield slice(self.value_start(position), position + 1)
            elif self.text_at(position - 1) == "[" and self._ends_value(position - 2):
                yield slice(self.value_start(position + 1), position + 2)

    def filters(self, *names: str) -> Iterator[slice]:
        """The tokens of each use of these filters, from its bar to the end of its arguments."""
        for bar in self.find("|"):
            if self.text_at(bar + 1) in names:
                last = self.partner(bar + 2) if self.text_at(bar + 2) == "(" else bar + 1
                yield slice(bar, last + 1)

    def emptied(self) -> Edit:
        """Make the tag do nothing. It stays a tag of its kind, so the white space around it is treated as before."""
        return replacing(self.tokens, "set _ = none" if self.keyword else "''")

    def _ends_value(self, position: int) -> bool:
        text = self.text_at(position)
        return text in _CLOSERS or (text.isidentifier() and text not in _KEYWORDS)


class Source:
    """`text` has only \\n as line ends, since the lexer converts the others. Text past a syntax error has no tags."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tags: list[Tag] = []
        self.literals: list[Token] = []  # strings, and the text between tags
        with suppress(TemplateSyntaxError):
            self._read()

    def _read(self) -> None:
        position, opener = 0, Token("", "", 0)
        inside: list[Token] = []
        for _, kind, text in Environment().lex(self.text):
            # The lexer leaves out only white space, so the next occurrence is the token.
            token = Token(kind, text.strip(), self.text.index(text.strip(), position))
            position = token.end
            if kind in ("data", "string"):
                self.literals.append(token)
            if kind in ("block_begin", "variable_begin"):
                opener, inside = token, []
            elif kind in ("block_end", "variable_end"):
                self.tags.append(Tag(opener.text, token.text, opener.start, token.end, tuple(inside)))
            elif kind != "whitespace":
                inside.append(token)

    def of(self, tokens: Sequence[Token]) -> str:
        return self.text[tokens[0].start : tokens[-1].end]

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def has_string(self, word: str) -> bool:
        return any(token.kind == "string" and token.word == word for token in self.literals)

    def reads_field(self, name: str) -> bool:
        return self.has_string(name) or any(any(tag.fields(name)) for tag in self.tags if tag.mentions(name))

    def statements(self, *keywords: str) -> list[Tag]:
        return [tag for tag in self.tags if tag.keyword in keywords]

    def on_line(self, line: int | None) -> list[Tag]:
        if line is None:
            return []
        return [tag for tag in self.tags if self.line_at(tag.start) <= line <= self.line_at(tag.end)]

    def block(self, opening: Tag) -> list[Tag]:
        """The tags after a `for`, `if` or `elif`, up to and with the one that ends its block or its branch."""
        later, depth = [tag for tag in self.tags if tag.start > opening.start], 0
        for count, tag in enumerate(later, 1):
            if depth == 0 and tag.keyword in ("endfor", "endif", "elif", "else"):
                return later[:count]
            depth += (tag.keyword in ("for", "if")) - (tag.keyword in ("endfor", "endif"))
        return later

    def loop_variables(self, inner: Tag) -> list[str]:
        """Those of the loops around a tag, the innermost first."""
        names: list[str] = []
        for tag in self.statements("for", "endfor"):
            if tag.start < inner.start:
                names = [tag.text_at(1), *names] if tag.keyword == "for" else names[1:]
        return names

    def comment(self, position: int, text: str) -> Edit:
        """A comment above the code at a position, which changes no white space in any prompt."""
        tags = (tag for tag in reversed(self.tags) if tag.start <= position)
        tag = next((tag for tag in tags if tag.opener in ("{%", "{%-", "{{-")), None)
        if tag is None:
            return Edit(0, 0, f"{{#- {text} #}}\n")
        line = self.text[self.text.rfind("\n", 0, tag.start) + 1 : tag.start]
        indent = line[: len(line) - len(line.lstrip())]
        return Edit(tag.start, tag.start, f"{{#{tag.opener[2:]} {text} -#}}\n{indent}")


def overlap(edits: Sequence[Edit]) -> bool:
    return any(first.end > second.start for first, second in pairwise(sorted(edits)))


def edited(text: str, edits: Sequence[Edit]) -> str:
    for edit in sorted(edits, reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def quoted(text: str) -> str:
    """A Jinja string. Only those escapes are used that llama.cpp's lexer has too."""
    escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return f"'{text.translate(str.maketrans(escapes))}'"
