"""Forms: a syntax written as literal text with placeholders, such as `<tool_call>{name}{body}</tool_call>`.

A form is written as it stands. When it is read, any white space fits where the form has some and between two
tags, and a part in `((` `))` may be absent.
"""

import re
from collections.abc import Callable
from functools import cache

# Patterns are compiled on first use, which keeps the import quick.
compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)

_TOKEN = r"(\{(?:name|id|index|key|type|is_string)\}|\(\(|\)\)|\s+|(?<=[>`])(?=[<\]]))"
_SPACE = r"\s*+"
_FIXED = {
    "((": "(?:",
    "))": ")?",
    "{id}": r"\s*+(?P<id>[\w.:\-]{1,200})\s*+",
    "{index}": r"\d{1,9}\s*+",
    "{type}": r"\s*+(?P<type>\w{1,20})\s*+",
    "{is_string}": "(?P<type>true|false)",
}
_NOT_IN_NAME = r"<>\[\]{}()\"'`"


def tokens(form: str) -> list[str]:
    """Literals, placeholders and white space. An empty token stands between two tags."""
    parts = compiled(_TOKEN).split(form.strip())
    return [part for index, part in enumerate(parts) if part or index % 2]


def is_literal(token: str) -> bool:
    return bool(token.strip()) and token not in _FIXED and token not in ("{name}", "{key}")


def first_literal(form: str) -> str:
    """The text that a form begins with, or "" if it begins with a placeholder."""
    return next((token if is_literal(token) else "" for token in tokens(form)), "")


def fixed_start(form: str) -> str:
    """The form up to its first placeholder or optional part."""
    parts = tokens(form)
    stop = next((index for index, part in enumerate(parts) if part.strip() and not is_literal(part)), len(parts))
    return "".join(parts[:stop])


def first_tag(form: str) -> str:
    """The form's fixed start, up to where a second tag begins."""
    return compiled(r"(?<=[>`])\s*(?=[<\]])").split(fixed_start(form))[0].strip()


def to_pattern(form: str, *, capture: bool = True) -> str:
    parts, pattern = tokens(form), ""
    for part, following in zip(parts, [*parts[1:], ""], strict=False):
        piece = _pattern(part, following if is_literal(following) else "")
        # A placeholder that stands twice is captured once.
        if (group := compiled(r"\(\?P<\w+>").search(piece)) and (not capture or group[0] in pattern):
            piece = piece.replace(group[0], "(?:")
        pattern += piece
    return pattern


def _pattern(token: str, following: str) -> str:
    # Every repeat is bounded, so that a text full of unclosed markers is still read in linear time.
    if token == "{name}":
        if following.startswith('"'):
            return r'(?P<name>[^"\n]{1,200}+)'
        space = r"\r\n" if following.startswith(("<", ">")) else r"\s"
        stop = "" if re.match(r"[\w.:\-/]", following) else re.escape(following[:1])
        return rf"\s*+(?P<name>[\w$@][^{space}{_NOT_IN_NAME}{stop}]{{0,200}})\s*+"
    if token == "{key}":
        if not following.startswith("<"):
            return rf"(?P<key>[^\n{re.escape(following[:1] or ' ')}]{{1,200}}+)"
        return rf"(?P<key>(?:[^<]{{1,200}}+|(?!{re.escape(following)})<){{1,7}}+)"
    if token == "((":
        return "(?:" + _SPACE
    return _FIXED.get(token) or (re.escape(token) if token.strip() else _SPACE)


def fill(form: str, **values: str) -> str:
    """A form written out, optional parts included. A value is never searched for placeholders."""
    known = {"id": "call00001", "index": "0"} | values
    return compiled(r"\{(\w+)\}|\(\(|\)\)").sub(lambda found: known.get(found[1], found[0]) if found[1] else "", form)


def any_of(literals: list[str]) -> str:
    """A pattern for the longest of some literals, as a tree, so that each character is looked at once."""
    branches: dict[str, list[str]] = {}
    for literal in filter(None, literals):
        branches.setdefault(literal[0], []).append(literal[1:])
    if not branches:
        return ""
    options = "|".join(
        re.escape(first + rests[0]) if len(rests) == 1 else re.escape(first) + any_of(rests)
        for first, rests in branches.items()
    )
    return f"(?:{options})?" if "" in literals else f"(?:{options})" if len(branches) > 1 else options
