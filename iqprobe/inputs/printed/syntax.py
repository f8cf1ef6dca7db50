"""Read one value as Python, pydantic, rich or Node prints it. An object becomes a dict of its fields.

Python's own `ast` can't do this: it needs to know where the value ends, and refuses `<Enum.A: 'a'>` and `a=1 b=2`.
"""

import re
from typing import Any

from iqprobe.core import limits
from iqprobe.core.jsontext import too_deep
from iqprobe.core.paths import leaves

OMITTED = ...  # stands for a part that the printer left out, such as Node's [Object]

_SPACE = re.compile(r"(?:[\s│]+|(?://|#)[^\n]*)*+")  # rich draws guides, and people add comments
_STRING = re.compile(
    r"""(b?)(?:\"\"\"((?:[^"\\]++|\\.|"(?!""))*+)\"\"\"|'((?:[^'\\]++|\\.)*+)'"""
    r"""|"((?:[^"\\]++|\\.)*+)"|`((?:[^`\\]++|\\.)*+)`)""",
    re.DOTALL,
)
_SHORTENED = re.compile(r"\+\d+|\.\.\. \d+ more characters?")  # how rich and Node end a string that they cut
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "a": "\a"} | {c: c for c in "\\/'\"`"}
_NUMBER = re.compile(r"-?\d{1,100}(\.\d+)?([eE](?:-\d{1,3}|\+?\d{1,2}))?")
_NAME = re.compile(r"[A-Za-z_$][\w$]*(?:\.\w+)*(?:\[[\w.]+\](?=\())?")
_KEY = re.compile(r"([A-Za-z_$][\w$]*|\d+) ?[=:]")
_NEXT_FIELD = re.compile(r" ?([a-z_]+)=")
_ENUM = re.compile(r"<[\w.]+: ('[^']*')>")
_GAP = re.compile(r"<[^<>\n]*>|(?:\.\.\.|…)(?: \+\d+| \d+ more items?)?|\[(?:Function|Getter|Circular)[^\]\n]*\]")
_CONSTANTS = {"True": True, "true": True, "False": False, "false": False, "None": None, "null": None, "undefined": None}
_CLOSERS = {"{": "}", "[": "]", "(": ")"}


class NotAValue(ValueError):
    def __init__(self, position: int) -> None:
        self.position = position


def read_value(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends. Raises NotAValue or OverLimit."""
    reader = _Reader(text, start)
    value = reader.fields() if _NEXT_FIELD.match(text, start) else reader.value(0)
    return value, reader.position


def read_string(text: str, start: int) -> tuple[str, int] | None:
    """The one string literal that begins at `start`, and where it ends."""
    if not (literal := _STRING.match(text, start)):
        return None
    written = literal[literal.lastindex or 0]
    if literal[1]:
        return unescape(written).encode("latin-1", "replace").decode("utf-8", "replace"), literal.end()
    return unescape(written), literal.end()


def unescape(written: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPED.get(escape[1], escape[0])

    # The round trip joins a character that JSON wrote as two escapes.
    return _ESCAPE.sub(character, written).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def has_omissions(value: Any) -> bool:
    return any(leaf is OMITTED for _, leaf in leaves(value))


def without_omissions(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_omissions(inner) for key, inner in value.items() if inner is not OMITTED}
    return [without_omissions(item) for item in value if item is not OMITTED] if isinstance(value, list) else value


class _Reader:
    def __init__(self, text: str, position: int) -> None:
        self._text, self.position = text, position

    def fields(self) -> dict[str, Any]:
        """`a=1 b=2`, which is how pydantic's str() prints a model."""
        fields = {}
        while name := self._take(_NEXT_FIELD):
            fields[name[1]] = self.value(1)
        return fields

    def value(self, depth: int) -> Any:
        if depth > limits.NESTING:
            raise too_deep()
        if (string := self._string(may_join=depth > 0)) is not None:
            return string
        if number := self._take(_NUMBER):
            return float(number[0]) if number.lastindex else int(number[0])
        if enum := self._take(_ENUM):
            return enum[1].strip("'")
        if self._take(_GAP):
            return OMITTED
        if name := self._take(_NAME):
            return self._after_name(name[0], depth)
        if self._next() in _CLOSERS:
            return self._container(depth)
        raise NotAValue(self.position)

    def _after_name(self, name: str, depth: int) -> Any:
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if self._text.startswith(" {", self.position):  # Node puts the class before an object
            self.position += 1
        return self._container(depth) if self._next() in ("(", "{") else OMITTED

    def _container(self, depth: int) -> Any:
        opener, fields, items = self._next(), {}, []
        self.position += 1
        while not self._skip(_CLOSERS[opener]):
            if opener != "[" and (key := self._take(_KEY)):
                self._take(_SPACE)
                fields[key[1]] = self.value(depth + 1)
            else:
                item = self.value(depth + 1)
                if opener == "{" and self._skip(":"):
                    fields[str(item)] = self.value(depth + 1)
                else:
                    items.append(item)
            if not self._skip(",") and self._next() != _CLOSERS[opener]:
                raise NotAValue(self.position)
        if opener == "{" or fields:
            return fields | {"...": OMITTED} if OMITTED in items else fields
        if opener == "(" and len(items) <= 1:
            return items[0] if items else {}
        return items

    def _string(self, *, may_join: bool) -> Any:
        """pprint writes a long string as several in a row, and Node joins them with `+`."""
        parts = []
        end = self.position
        while literal := read_string(self._text, self.position):
            parts.append(literal[0])
            end = self.position = literal[1]
            if self._take(_SHORTENED):
                return OMITTED
            if not may_join:
                break
            self._skip("+")
        self.position = end
        return "".join(parts) if parts else None

    def _next(self) -> str:
        return self._text[self.position : self.position + 1]

    def _skip(self, mark: str) -> bool:
        """Pass any space, then the mark and the space after it, if the mark comes next."""
        self._take(_SPACE)
        if self._next() != mark:
            return False
        self.position += 1
        if mark not in _CLOSERS.values():
            self._take(_SPACE)
        return True

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self.position):
            self.position = match.end()
        return match
