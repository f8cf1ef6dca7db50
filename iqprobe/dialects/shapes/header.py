"""Shape "header": markers around the name, then the arguments as one literal."""

import re
from typing import Any

from iqprobe.core.jsontext import dump_json, skip_space
from iqprobe.core.literal import LiteralError, read_literal
from iqprobe.dialects.forms import compiled, is_literal, tokens
from iqprobe.dialects.pieces import Broken, Source, TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.syntax import Syntax
from iqprobe.schemas.raw_values import type_arguments

_REST_OF_HEADER = r"(?:[\w ]{0,30}+(?:<[|\w:]{0,40}+>?|\Z)){1,3}+\Z"
_ANY_ATTEMPT = rf"(?<=[>\]])(?![ .,]|[^\x00-\x7f])|(?=<\|){_REST_OF_HEADER}"


def starts(syntax: Syntax) -> tuple[str, ...]:
    # After a whole header anything is an attempt at arguments, unless it reads on as a sentence.
    return (r"\s*+\{",) if syntax.weak else (r"\s*+\{", _ANY_ATTEMPT)


def read(source: Source, syntax: Syntax, head: re.Match[str]) -> list[TextCall | Broken]:
    name = head["name"].rstrip()
    if syntax.weak and not source.offers(name):
        return []
    pieces = [last := read_arguments(source, syntax, head, name)]
    while isinstance(last, TextCall) and last.repairs and (again := syntax.repeat.match(source.text, last.end)):
        pieces.append(last := read_arguments(source, syntax, again, again["name"].rstrip()))
    return pieces


def read_arguments(source: Source, syntax: Syntax, head: re.Match[str], name: str) -> TextCall | Broken:
    text, row, start = source.text, syntax.row, head.start()
    position = skip_space(text, head.end())
    if not text.startswith("{", position):
        if syntax.close.match(text, position):
            return source.finish(syntax, TextCall(start, position, row, name, {}, ["blank read as {}"]))
        cut = position == len(text) or _ends_in_header(source, syntax, head)
        return source.broken(syntax, start, position, "its arguments are not an object", cut)
    try:
        args, end, found = read_literal(text, position, delimiter=row.string_delimiter, python=row.python_literals)
    except LiteralError as error:
        return source.bad_literal(syntax, start, error)
    if row.typed_strings and (schema := source.schema(name)):
        args |= type_arguments(
            {key: value for key, value in args.items() if isinstance(value, str)}, schema, None, False
        )
    call = TextCall(start, end, row, name, args, [repair.what for repair in found] if found else [])
    call.bad_json = bool(found) and not row.string_delimiter
    if "id" in head.re.groupindex:
        call.id = head["id"]
    return source.finish(syntax, call)


def _ends_in_header(source: Source, syntax: Syntax, head: re.Match[str]) -> bool:
    """Where a header has optional parts, a text that stops among them seems to have a whole header."""
    last_marker = [token for token in tokens(syntax.head) if is_literal(token)][-1]
    return last_marker not in head[0] and compiled(_REST_OF_HEADER).match(source.text, head.end()) is not None


def write(row: Dialect, name: str, args: dict[str, Any]) -> str:
    if row.string_delimiter:
        return _delimited(args, row.string_delimiter)
    return repr(args) if row.python_literals else dump_json(args)


def _delimited(value: Any, delimiter: str) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_delimited(member, delimiter)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_delimited(item, delimiter) for item in value) + "]"
    return delimiter + value + delimiter if isinstance(value, str) else dump_json(value)
