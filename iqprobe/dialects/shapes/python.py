"""Shape "python": call expressions with keyword arguments. Nothing is ever evaluated."""

import re
from typing import Any

from iqprobe.core.literal import LiteralError, LiteralReader
from iqprobe.dialects.forms import compiled
from iqprobe.dialects.pieces import CUT_OFF, Broken, Source, TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.syntax import Syntax

_NAME = r"[\w$][\w.\-:/$]{0,200}+"
_FIRST_CALL = rf"\s*+(\[?)\s*+({_NAME})\("
_NEXT_CALL = rf"\s*+[,;]?\s*+(?:(\])|({_NAME})\()"
# Any word is a key here, Python's own keywords included.
_KEY = r"""\s*+(?:(\))|["']?([\w$@][\w.\-:$\[\]]{0,200}+)["']?\s*+=)"""
_NEXT_KEY = rf"\s*+(?:,|(?=\))){_KEY}"
_UNFINISHED = r"""[\s,;]*+["']?[\w.\-:/$@]*+["']?\s*+\Z"""


def starts(syntax: Syntax) -> tuple[str, ...]:
    return (rf"(?<![A-Za-z0-9_)])\[\s*+{_NAME}\(",) if syntax.weak else (rf"\s*+\[?\s*+{_NAME}\(",)


def read(source: Source, syntax: Syntax, head: re.Match[str]) -> list[TextCall | Broken]:
    text, start = source.text, head.start()
    opening = compiled(_FIRST_CALL).match(text, head.end())
    if opening is None or (syntax.weak and start < source.failed_until):
        return []
    in_list = bool(opening[1])
    reader = LiteralReader(text, python=True)
    calls: list[TextCall | Broken] = []
    while opening and opening[2]:
        reader.position = opening.end()
        try:
            args = _read_arguments(reader)
        except LiteralError as error:
            # Without a marker, `[f(x)]` is ordinary text unless it names a tool and gives a keyword.
            keyword = compiled(_KEY).match(text, opening.end())
            if syntax.weak and not (calls or (source.offers(opening[2]) and (keyword or error.cut))):
                source.failed_until = max(source.failed_until, error.position)
                return []
            return [*calls, source.bad_literal(syntax, start, error)]
        call = TextCall(start, reader.position, syntax.row, opening[2], args, [], None, syntax.weak)
        calls.append(call)
        start = call.end
        opening = compiled(_NEXT_CALL).match(text, start)
    if in_list and opening:
        call.end = opening.end()
    elif in_list and compiled(_UNFINISHED).match(text, start) and text[start:].strip():
        return [*calls, Broken(start, len(text), syntax.row, CUT_OFF, True, syntax.weak)]
    elif in_list and syntax.weak and not (source.offers(call.name) and source.follows_only_space(start, len(text))):
        source.failed_until = max(source.failed_until, start)
        return []
    elif in_list:
        call.lacks_marker()
    source.finish(syntax, call)
    return calls


def _read_arguments(reader: LiteralReader) -> dict[str, Any]:
    text = reader.text
    args: dict[str, Any] = {}
    key = compiled(_KEY).match(text, reader.position)
    while key and not key[1]:
        reader.position = key.end()
        args[key[2]] = reader.value(1)
        key = compiled(_NEXT_KEY).match(text, reader.position)
    if key is None:
        reader.fail("expected key=value or ')'", cut=compiled(_UNFINISHED).match(text, reader.position) is not None)
    reader.position = key.end()
    return args


def write(row: Dialect, name: str, args: dict[str, Any]) -> str:
    call = f"{name}({', '.join(f'{key}={value!r}' for key, value in args.items())})"
    return f"[{call}]" if row.array else call
