"""The one lenient reader of JSON-like literals. It lists each repair, and never completes a value that was cut off."""

import json
import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple, NoReturn

from iqprobe.core import limits
from iqprobe.core.jsontext import parse_prefix, skip_space, too_deep

_COMMENT = re.compile(r"(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:\d{1,4000}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"[\w$.\-]+")
_UNFINISHED_NUMBER = re.compile(r"[-+.\deE]+\Z")
_HEX_ESCAPE = re.compile(r"u[0-9a-fA-F]{4}")
_PYTHON_ESCAPE = re.compile(r"x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}")
_STRING_STOPS = {quote: re.compile(rf"[{quote}\\\x00-\x1f]") for quote in "\"'"}
_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_PYTHON_ESCAPES = {"a": "\a", "v": "\v", "\n": ""}
_PLAIN_STRING = re.compile(r"""(?:"(?!"")[^"\\\x00-\x1f]*+"|'(?!'')[^'\\\x00-\x1f]*+')""")
_BARE_KEY = re.compile(r"[^:,{}\[\]<\n]{1,200}+")
_BARE_STRING = re.compile(r"[^\W\d][^,{}\[\]<\n]*+")
_WINDOW = 2048
_EDGE = 16  # a token this near a window's end may go on past it
_PAIR_KEY = re.compile(r"(?:\A|[,&;\s])([^\W\d][\w\-]*)[ \t]*=(?!=)[ \t]*")


class Repair(NamedTuple):
    what: str
    position: int


class Parsed(NamedTuple):
    value: Any
    end: int
    repairs: tuple[Repair, ...] = ()  # the first of each kind


class LiteralError(ValueError):
    """`cut` is true when the text ended inside a value that was sound so far."""

    def __init__(self, message: str, position: int, cut: bool) -> None:
        super().__init__(message)
        self.position = position
        self.cut = cut


def read_literal(text: str, start: int = 0, *, delimiter: str | None = None, python: bool = False) -> Parsed:
    """Read one value at `start`. With a `delimiter`, keys are bare and strings may sit raw between two of them.

    With `python`, Python's spellings are the rule, so they are not repairs.
    """
    if not (delimiter or python) and (parsed := _read_json(text, start)):
        return parsed
    reader = LiteralReader(text, start, delimiter, python=python)
    return reader.parsed(reader.value())


def _read_json(text: str, start: int) -> Parsed | None:
    """Strict JSON, read through a window: a decoding error counts lines from the start of all that it was given."""
    size = _WINDOW
    while True:
        is_all = start + size >= len(text)
        try:
            value, end = parse_prefix(text[start : start + size])
            if is_all or end < size - _EDGE:
                return Parsed(value, start + end)
        except json.JSONDecodeError as error:
            if is_all or not (error.pos >= size - _EDGE or error.msg.startswith("Unterminated string")):
                return None
        size *= 8


def read_whole(text: str) -> Parsed:
    """Read a text that holds one value and nothing else."""
    parsed = read_literal(text)
    if parsed.end == len(text):
        return parsed
    rest = LiteralReader(text, parsed.end)
    if rest.peek():
        rest.fail("expected nothing after the value")
    return Parsed(parsed.value, len(text), parsed.repairs + rest.parsed(None).repairs)


def read_pairs(text: str, keys: Collection[str] = ()) -> dict[str, str] | None:
    """Split `a=1, b=two` into raw values. Known `keys` keep an `=` inside a value from starting a pair."""
    text = text.strip()
    pairs: dict[str, str] = {}
    key = _PAIR_KEY.match(text)
    while key:
        start = position = key.end()
        if text.startswith(("'", '"', "[", "{"), start):
            try:
                position = read_literal(text, start).end
            except LiteralError:
                return None
        following = next((m for m in _PAIR_KEY.finditer(text, position) if not keys or m[1] in keys), None)
        if key[1] in pairs:
            return None
        pairs[key[1]] = text[start : following.start() if following else None].rstrip(", \t\r\n")
        key = following
    return pairs or None


class LiteralReader:
    """A cursor over text, for syntaxes that hold literals, such as Python call expressions."""

    def __init__(self, text: str, position: int = 0, delimiter: str | None = None, *, python: bool = False) -> None:
        self.text = text
        self.position = position
        self._delimiter = delimiter
        self._python = python
        self._repairs: dict[str, int] = {}

    def parsed(self, value: Any) -> Parsed:
        if self._python or not self._repairs:
            return Parsed(value, self.position)
        return Parsed(value, self.position, tuple(Repair(*entry) for entry in self._repairs.items()))

    def fail(self, message: str, *, cut: bool = False) -> NoReturn:
        cut = cut or self.position >= len(self.text)
        raise LiteralError("the text ends inside a value" if cut else message, self.position, cut)

    def peek(self) -> str:
        """The next character that is not space or comment, or "" at the end."""
        while True:
            char = self.text[self.position : self.position + 1]
            if char.isspace():
                if char not in " \t\r\n":
                    self._repair("unusual space")
                self.position = skip_space(self.text, self.position + 1)
            elif char in "/#" and (comment := _COMMENT.match(self.text, self.position)):
                self._repair("comment")
                self.position = comment.end()
            else:
                return char

    def value(self, depth: int = 0) -> Any:
        if depth > limits.NESTING:
            raise too_deep()
        first = self.peek()
        if first == "{":
            return self._object(depth + 1)
        if first == "[":
            return self._array("]", depth + 1)
        if first == "(":
            self._repair("Python literals")
            return self._array(")", depth + 1)
        string = self._string()
        return self._scalar(depth) if string is None else string

    def _repair(self, what: str) -> None:
        self._repairs.setdefault(what, self.position)

    def _more(self, close: str, first: bool) -> bool:
        """Step over the opener or a comma. False once the closer has been passed."""
        char = "," if first else self.peek()
        if char not in (",", close):
            self.fail(f"expected ',' or '{close}'")
        if char == ",":
            comma = self.position
            self.position += 1
            if self.peek() != close:
                return True
            if not first:
                self._repairs.setdefault("trailing comma", comma)
        self.position += 1
        return False

    def _array(self, close: str, depth: int) -> list[Any]:
        items: list[Any] = []
        while self._more(close, not items):
            items.append(self.value(depth))
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while self._more("}", not members):
            key = self._string()
            if key is None:
                bare = _BARE_KEY if self._delimiter else _WORD
                word = bare.match(self.text, self.position) or self.fail("expected a key")
                if not self._delimiter:
                    self._repair("unquoted key")
                key, self.position = word[0].rstrip(), word.end()
            if self.peek() != ":":
                self.fail("expected ':'")
            self.position += 1
            members[key] = self.value(depth)
        return members

    def _scalar(self, depth: int) -> Any:
        text, start = self.text, self.position
        if depth and _UNFINISHED_NUMBER.match(text, start):
            self.fail("", cut=True)
        if number := _NUMBER.match(text, start):
            if not _JSON_NUMBER.fullmatch(number[0]):
                # 007 may be a code and 7 a count: reading it either way would be a guess.
                if re.match(r"[-+]?0\d", number[0]):
                    self.fail("a number has a leading zero")
                self._repair("number format")
            value = int(number[0]) if number[0].lstrip("+-").isdigit() else float(number[0])
            if isinstance(value, float) and not math.isfinite(value):
                self.fail("a number is too large")
            self.position = number.end()
            return value
        word = _WORD.match(text, start)
        if not word or word[0] not in _WORDS:
            unfinished = self._ends_inside_word()
            if self._delimiter and not unfinished and (bare := _BARE_STRING.match(text, start)):
                self._repair("unquoted string")
                self.position = bare.end()
                return bare[0].rstrip()
            self.fail("expected a value", cut=unfinished)
        if word[0][0].isupper():
            self._repair("Python literals")
        self.position = word.end()
        return _WORDS[word[0]]

    def _ends_inside_word(self) -> bool:
        """Whether all that is left of the text is the start of a word such as `true`, or of the delimiter."""
        remaining = len(self.text) - self.position
        words = (*_WORDS, self._delimiter or "")
        return any(remaining <= len(word) and self.text.startswith(word[:remaining], self.position) for word in words)

    def _string(self) -> str | None:
        text = self.text
        if self._delimiter and text.startswith(self._delimiter, self.position):
            start = self.position + len(self._delimiter)
            end = text.find(self._delimiter, start)
            if end < 0:
                self.fail("", cut=True)
            self.position = end + len(self._delimiter)
            return text[start:end]
        quote = text[self.position : self.position + 1]
        if quote not in _STRING_STOPS:
            return self._raw_string() if self._python and quote == "r" else None
        if plain := _PLAIN_STRING.match(text, self.position):
            if quote == "'":
                self._repair("single quotes")
            self.position = plain.end()
            return plain[0][1:-1]
        close = quote * 3 if text.startswith(quote * 3, self.position) else quote
        if close != '"':
            self._repair("single quotes" if close == "'" else "Python literals")
        self.position += len(close)
        parts = []
        while stop := _STRING_STOPS[quote].search(text, self.position):
            parts.append(text[self.position : stop.start()])
            self.position = stop.start()
            if text.startswith(close, self.position):
                self.position += len(close)
                # The round trip joins the halves of an escaped surrogate pair.
                return "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            if stop[0] == "\\":
                parts.append(self._escape(python=self._python or close != '"'))
            else:
                if len(close) == 1:
                    self._repair("raw control character")
                parts.append(stop[0])
                self.position += 1
        raise LiteralError("the text ends inside a string", len(text), cut=True)

    def _raw_string(self) -> str | None:
        raw = re.compile(r"""r(["'])((?:\\.|(?!\1)[^\\\n])*+)\1""").match(self.text, self.position)
        if raw is None:
            return None
        self.position = raw.end()
        return raw[2]

    def _escape(self, python: bool) -> str:
        after = self.position + 1
        letter = self.text[after : after + 1]
        if code := _HEX_ESCAPE.match(self.text, after) or (python and _PYTHON_ESCAPE.match(self.text, after)):
            self.position = code.end()
            return chr(int(code[0][1:], 16))
        if self._python and letter in _PYTHON_ESCAPES:
            self.position += 2
            return _PYTHON_ESCAPES[letter]
        if letter in _ESCAPES or letter == "'":
            if letter == "'" and not python:
                self._repair("escaped apostrophe")
            self.position += 2
            return _ESCAPES.get(letter, letter)
        # As in a regular expression or a Windows path, the backslash was meant.
        self._repair("invalid escape")
        self.position = after
        return "\\"
