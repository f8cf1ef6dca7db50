"""Shape "object": the name is inside the JSON. A body is one object, an array of them, or several in a row."""

import re
from typing import Any

from iqprobe.core.jsontext import dump_json, type_name
from iqprobe.core.literal import LiteralError, Parsed, read_literal, read_whole
from iqprobe.dialects.forms import compiled
from iqprobe.dialects.pieces import CUT_OFF, Broken, Source, TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.syntax import Syntax

_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_OTHER_KEYS = frozenset({"id", "tool_call_id", "type", "index"})
_BETWEEN = r"\s*+(?:(\])|[,;]?\s*+(?:(?=(\{))|(\])|(\Z)))"
_NEXT_OBJECT = r"(?:\}[ \t]*+[,;]?|\n)[ \t]*+(?=\{)"
_CALL_START = (
    r"""\{\s*+(?:"type":\s*+"function",\s*+(?:"function":\s*+\{\s*+)?)?["']\w*name["']:\s*+["']([^"'\n]{1,200})["']"""
)
_THEN_ARGUMENTS = r""",\s*+["'](?:arguments|parameters|args)["']"""


def starts(syntax: Syntax) -> tuple[str, ...]:
    row = syntax.row
    opener = r"\s*+\[\s*+\{" if row.array else r"\s*+\{"
    if row.python_literals and syntax.weak:
        return (opener + r"\s*+'",)
    if syntax.weak:
        return (opener + r"""\s*+["']""",)
    return opener, r"\s*+(?:\[\s*+)?\{"


def read(source: Source, syntax: Syntax, head: re.Match[str]) -> list[TextCall | Broken]:
    text, start = source.text, head.start()
    position = text.find("{", head.end())
    if syntax.weak and position < source.failed_until:
        return []
    in_array = "[" in text[head.end() : position]
    pieces: list[TextCall | Broken] = []
    while True:
        # Only the first object follows a marker, which shows that it was meant as a call.
        piece = _read_one(source, syntax, start, position, is_marked=not (syntax.weak or (pieces and not in_array)))
        if piece is None:
            return [] if in_array or not pieces else _finish(source, syntax, pieces)
        pieces.append(piece)
        if isinstance(piece, Broken):
            following = None if piece.cut else _next_object(source, syntax, position, piece.end)
            if following is None:
                return pieces
            start = position = piece.end = following
            in_array = False
            continue
        between = compiled(_BETWEEN).match(text, piece.end)
        if between and between[2]:
            start, position = piece.end, between.end()
            if in_array and "," not in between[0]:
                piece.repairs.append("missing comma")
            continue
        if between and (between[1] or between[3]):
            if in_array or isinstance(pieces[0], Broken):
                piece.end = between.end()
        elif in_array and between and "," in between[0]:
            return [*pieces, Broken(piece.end, len(text), syntax.row, CUT_OFF, True, syntax.weak)]
        elif in_array:
            piece.lacks_marker()
        return _finish(source, syntax, pieces)


def _finish(source: Source, syntax: Syntax, pieces: list[TextCall | Broken]) -> list[TextCall | Broken]:
    if isinstance(last := pieces[-1], TextCall):
        source.finish(syntax, last)
    return pieces


def _read_one(source: Source, syntax: Syntax, start: int, position: int, is_marked: bool) -> TextCall | Broken | None:
    row = syntax.row
    try:
        parsed = read_literal(source.text, position, python=row.python_literals)
    except LiteralError as error:
        if is_marked or _was_meant_as_call(source, syntax, position):
            # Braces that hold no quote are a placeholder in prose, as in "<tool_call>{JSON}</tool_call> is…".
            placeholder = compiled(r"\{[^\"'{}]{0,40}\}\S{0,40}[ ]\w").match(source.text, position)
            return None if placeholder else source.bad_literal(syntax, start, error)
        source.failed_until = max(source.failed_until, error.position)
        return None
    try:
        call = _as_call(row, parsed, start, is_marked)
    except ValueError as error:
        if is_marked:
            return source.broken(syntax, start, parsed.end, str(error))
        source.failed_until = max(source.failed_until, parsed.end)
        return None
    call.weak = syntax.weak
    return call


def _was_meant_as_call(source: Source, syntax: Syntax, position: int) -> bool:
    begun = compiled(_CALL_START).match(source.text, position)
    if begun is None:
        return not syntax.weak
    if source.tools is not None and syntax.weak:
        return begun[1] in source.tools
    return not syntax.weak or compiled(_THEN_ARGUMENTS).match(source.text, begun.end()) is not None


def _next_object(source: Source, syntax: Syntax, position: int, end: int) -> int | None:
    """Where a sound call follows a broken one inside the same markers."""
    if syntax.weak or not syntax.row.name_key:
        return None
    following = compiled(_NEXT_OBJECT).search(source.text, max(position + 1, source.failed_until - 1), end)
    if following is None:
        return None
    try:
        _as_call(syntax.row, read_literal(source.text, following.end()), 0, is_marked=False)
    except ValueError:
        return None
    return following.end()


def _as_call(row: Dialect, parsed: Parsed, start: int, is_marked: bool) -> TextCall:
    """Raises ValueError with the reason. An object with no marker must hold a call and nothing else."""
    value, end, found = parsed
    if is_marked and row.name_key and row.name_key not in value and isinstance(value.get("function"), dict):
        value = {"id": value.get("id"), **value["function"]}  # a template that writes OpenAI's whole call object
    if not row.name_key:
        if len(value) != 1:
            raise ValueError("it must have one key, the tool's name")
        ((name, args),) = value.items()
    else:
        name, key = value.get(row.name_key), row.arguments_key
        if key not in value:
            key = next((key for key in _ARGUMENT_KEYS if key in value), "")
        args = value.get(key)
        if not (key and is_marked) and (value.keys() - _OTHER_KEYS - {row.name_key, key} or not (key or is_marked)):
            raise ValueError(f"it has no {row.arguments_key!r}")
    if not isinstance(name, str) or not name.strip():
        raise ValueError("it has no name")
    repairs = [repair.what for repair in found] if found else []
    call = TextCall(start, end, row, name, args, repairs, bad_json=bool(repairs))
    if not isinstance(args, dict):
        call.args = {} if args is None and is_marked else _decode(args, repairs)
    if len(value) > 2 and isinstance(call_id := value.get("id", value.get("tool_call_id")), str):
        call.id = call_id
    return call


def _decode(args: Any, repairs: list[str]) -> dict[str, Any]:
    try:
        inner = read_whole(args).value if isinstance(args, str) else None
    except LiteralError:
        inner = None
    if not isinstance(inner, dict):
        raise ValueError(f"its arguments are a JSON {type_name(args)}, not an object")
    repairs.append("decoded twice")
    return inner


def write(row: Dialect, name: str, args: dict[str, Any]) -> str:
    call = {row.name_key: name, row.arguments_key: args} if row.name_key else {name: args}
    return (repr if row.python_literals else dump_json)([call] if row.array else call)
