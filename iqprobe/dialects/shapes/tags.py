"""Shape "tags": a tag for each argument. Values are raw text, so they need typing. This is not XML."""

import re
from collections.abc import Container
from typing import Any

from iqprobe.core import limits
from iqprobe.core.jsontext import dump_json, skip_space, too_deep, type_name
from iqprobe.core.paths import as_dict, dig
from iqprobe.dialects.forms import compiled, fill
from iqprobe.dialects.pieces import Broken, Source, TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes.header import read_arguments
from iqprobe.dialects.syntax import Syntax
from iqprobe.schemas.raw_values import Tree, type_arguments, type_as_declared

_CDATA_OPEN, _CDATA_CLOSE = "<![CDATA[", "]]>"
_LIST_ITEM = "item"
# How far past a value to look for the tag of an argument that it only mentions.
_LOOK_AHEAD = 4096


class _Unreadable(Exception):
    def __init__(self, position: int, reason: str = "", cut: bool = False) -> None:
        self.position, self.reason, self.cut = position, reason, cut


def starts(syntax: Syntax) -> tuple[str, ...]:
    # Two dialects may differ only in a line break after the name.
    return (r"(?<=\s)", "") if syntax.ends_in_name and syntax.head.endswith("\n") else ("",)


def read(source: Source, syntax: Syntax, head: re.Match[str]) -> list[TextCall | Broken]:
    text, row = source.text, syntax.row
    name = _unescape(row, head["name"].strip())
    call = TextCall(head.start(), head.end(), row, name, {}, [])
    if not syntax.has_body:
        return [source.finish(syntax, call)]
    argument = syntax.argument.match(text, call.end)
    if argument is None:
        position = skip_space(text, call.end)
        if not text.startswith(syntax.argument_marker, position):
            if _is_mention(source, syntax, head, position):
                return []
            if text.startswith("{", position):
                return [read_arguments(source, syntax, head, name)]
    try:
        if syntax.nests:
            tree, call.end = _read_tree(source, syntax, call.end, 0)
            _type(source, call, dict(tree))
        else:
            _read_flat(source, syntax, call, argument)
        if not (
            syntax.spaced_close.match(text, call.end) or (call.repairs and syntax.loose_close.match(text, call.end))
        ):
            raise _stopped(source, syntax, call.end)
    except _Unreadable as error:
        return [source.broken(syntax, call.start, error.position, error.reason, error.cut)]
    return [source.finish(syntax, call)]


def _is_mention(source: Source, syntax: Syntax, head: re.Match[str], position: int) -> bool:
    """With no argument after it, is the opening marker only spoken of, as in "<tool_call> and </tool_call>"?"""
    text, name = source.text, head["name"]
    if syntax.ends_in_name and not source.offers(name) and (text[head.start("name") - 1] == " " or not name.isascii()):
        return True
    begun = text.startswith("{", position) or syntax.close.match(text, position)
    return not (begun or _stopped(source, syntax, position).cut)


def _stopped(source: Source, syntax: Syntax, position: int) -> _Unreadable:
    """Why neither an argument nor the call's end is at `position`."""
    text = source.text
    position = skip_space(text, position)
    rest = text[position : position + 300]
    markers = (syntax.argument_marker, syntax.tail.strip())
    begun = any(marker.startswith(rest) for marker in markers) or rest.startswith(syntax.argument_marker)
    cut = begun and len(rest) < 300 and not syntax.boundary.search(rest)
    return _Unreadable(position, f"expected a whole argument or the call's end at {rest[:40]!r}", cut)


def _read_flat(source: Source, syntax: Syntax, call: TextCall, argument: re.Match[str] | None) -> None:
    text, row = source.text, syntax.row
    raw: dict[str, Tree] = {}
    declared: dict[str, str] = {}
    typed, pad = "type" in syntax.argument.groupindex, syntax.pad_after
    while argument:
        key, start = argument["key"].strip(), argument.end()
        if row.entities:
            key = _unescape(row, key)
        if row.cdata and text.startswith(_CDATA_OPEN, start) and (end := _cdata_end(source, syntax, start)):
            raw[key], call.end = text[start + len(_CDATA_OPEN) : end.start()], end.end()
        else:
            end, raw[key] = source.search(syntax.value_end, start), ""
            if end and text.find(syntax.argument_marker, start, end.start()) < 0:
                stop, call.end = end.span()
            else:
                stop, call.end = _doubtful_end(source, syntax, call, start, end, raw)
            raw[key] = text[start:stop].removesuffix(pad)
        if typed and argument["type"]:
            declared[key] = argument["type"]
        argument = syntax.argument.match(text, call.end)
    _type(source, call, raw, declared)


def _type(source: Source, call: TextCall, raw: dict[str, Tree], declared: dict[str, str] | None = None) -> None:
    guessed: list[str] = []
    if declared and len(declared) == len(raw):
        call.args = raw
    else:
        call.args = type_arguments(raw, source.schema(call.name), guessed)
    if declared:
        call.args = call.args | {key: type_as_declared(str(raw[key]), kind) for key, kind in declared.items()}
        guessed = [key for key in guessed if key not in declared]
    if guessed:
        call.guessed = tuple(guessed)


def _cdata_end(source: Source, syntax: Syntax, start: int) -> re.Match[str] | None:
    return source.search(compiled(re.escape(_CDATA_CLOSE) + syntax.value_end.pattern), start)


def _doubtful_end(
    source: Source, syntax: Syntax, call: TextCall, start: int, end: re.Match[str] | None, seen: Container[str]
) -> tuple[int, int]:
    """Where a value and its closing tag end, when it has none or holds an argument's tag: data, or a tag left out?"""
    inner = source.search(syntax.inner_argument, start)
    if end and not (inner and inner.start() < end.start()):
        return end.span()
    if end and source.may_nest and (nested := _balanced_end(source, syntax, start)):
        return nested.span()
    loose = None if source.cut else source.search(syntax.loose_value_end, start)
    if loose and not (inner and inner.start() < loose.start()):
        # A value that is closed at the very end may have had more arguments after it.
        if not (loose[1] and source.cut is None and source.follows_only_space(loose.end(), len(source.text))):
            call.lacks_marker()
            return loose.span()
    elif inner and (end or loose):
        opener = source.search(syntax.open, start)
        if opener and opener.start() < inner.start():
            raise _Unreadable((end or inner).end(), "another call begins inside one of its values")
        if end and not _is_next_argument(source, syntax, call.name, inner, end, seen):
            return end.span()
        closer = syntax.value_edge.search(source.text, start, inner.start())
        if closer or source.cut:
            raise _Unreadable(inner.end(), "a value has no clear end")
        call.lacks_marker()
        return inner.start(), inner.start()
    raise _Unreadable(len(source.text), cut=True)


def _balanced_end(source: Source, syntax: Syntax, start: int) -> re.Match[str] | None:
    """The end of a value whose own argument tags are all closed, as when it quotes a whole call."""
    depth = 0
    for edge in syntax.value_edge.finditer(source.text, start):
        if edge[1] and not depth and (end := syntax.value_end.match(source.text, edge.start())):
            return end
        depth = max(depth - 1, 0) if edge[1] else depth + 1
    source.may_nest = False
    return None


def _is_next_argument(
    source: Source, syntax: Syntax, name: str, inner: re.Match[str], end: re.Match[str], seen: Container[str]
) -> bool:
    key, known = inner["key"].strip(), as_dict(dig(source.schema(name), "properties"))
    close = source.search(syntax.close, end.end())
    limit = min(close.start() if close else len(source.text), end.end() + _LOOK_AHEAD)
    given_later = source.text.find(inner[0].rstrip(), end.end(), limit) >= 0
    return not (key in seen or given_later or (known and key not in known))


def _read_tree(source: Source, syntax: Syntax, position: int, depth: int) -> tuple[list[tuple[str, Tree]], int]:
    """Tags that are named after their keys, and hold text or more tags."""
    if depth > limits.NESTING:
        raise too_deep()
    text = source.text
    members: list[tuple[str, Tree]] = []
    while argument := syntax.argument.match(text, position):
        key, start = argument["key"], argument.end()
        closer = syntax.argument_tail.strip().replace("{key}", key)
        value: Tree
        if syntax.argument.match(text, start):
            value, stop = _read_tree(source, syntax, start, depth + 1)
            stop = skip_space(text, stop)
        else:
            stop = _leaf_end(source, syntax, argument, closer)
            value = text[start : max(stop, start)] or []
        if stop < 0 or not text.startswith(closer, stop):
            close = source.search(syntax.close, start)
            raise _Unreadable(close.start() if close else len(text), f"the tag {key!r} is never closed", not close)
        members.append((key, value))
        position = stop + len(closer)
    return members, position


def _leaf_end(source: Source, syntax: Syntax, argument: re.Match[str], closer: str) -> int:
    """Where a value's own closing tag is, or -1. Past the call's end it counts only if no later call opened it."""
    text, start = source.text, argument.end()
    close = source.search(syntax.close, start)
    stop = text.find(closer, start, close.end() if close else len(text))
    if stop < 0 and close and source.may_nest:
        stop = text.find(closer, start)
        if stop < 0 or text.find(argument[0].lstrip(), start, stop) >= 0:
            source.may_nest = False
            return -1
    return stop


def escape(row: Dialect, text: str) -> str:
    return text.replace("&", "&amp;").replace('"', "&quot;") if row.entities else text


def _unescape(row: Dialect, text: str) -> str:
    return text.replace("&quot;", '"').replace("&amp;", "&") if row.entities else text


def write(row: Dialect, name: str, args: dict[str, Any]) -> str:
    return "".join(_write_argument(row, key, value) for key, value in args.items())


def _write_argument(row: Dialect, key: str, value: Any) -> str:
    is_string = isinstance(value, str)
    if row.argument.count("{key}") > 1 and isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else ((_LIST_ITEM, item) for item in value)
        text = "".join(_write_argument(row, *member) for member in members)
    elif is_string and row.cdata and compiled("[<&\n]").search(value):
        text = _CDATA_OPEN + value + _CDATA_CLOSE
    else:
        text = value if is_string else dump_json(value)
    return fill(row.argument, key=escape(row, key), value=text, type=type_name(value), is_string=dump_json(is_string))
