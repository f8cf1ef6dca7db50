"""One row of the dialect table, and its form in iqprobe.toml."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

from iqprobe.core.errors import BadInput
from iqprobe.dialects.forms import first_literal, to_pattern

Shape = Literal["object", "header", "tags", "python"]
_LONGEST_FORM = 400
_TYPE_NAMES: dict[Any, str] = {
    str: "a string",
    bool: "true or false",
    tuple[str, ...]: "a list of strings",
    Shape: f"one of {', '.join(get_args(Shape))}",
}


class Dialect(NamedTuple):
    """A call syntax. The fields that hold markers are forms: see `forms.py`."""

    name: str
    shape: Shape
    call: str  # one call: {body} is an object, the arguments, the argument tags or Python calls, by shape
    section: str = ""  # a wrapper around one or more {calls}
    also: tuple[str, ...] = ()  # other spellings of `call`, which are read and never written
    other_ends: tuple[str, ...] = ()  # markers that may stand in place of the first one after {body}
    weak: bool = False  # the markers occur in ordinary text too, so they prove nothing
    # Shapes "object" and "python".
    array: bool = False  # the calls stand in [ ]
    name_key: str = "name"  # "" if the name is itself the key of the arguments
    arguments_key: str = "arguments"
    python_literals: bool = False  # values are written as Python writes them
    # Shape "header".
    string_delimiter: str = ""  # keys are bare, and strings sit raw between two of these
    typed_strings: bool = False  # any value may be written as a string, and the schema gives its type
    # Shape "tags".
    argument: str = ""  # {key} and {value}, and perhaps {type} or {is_string}. {key} twice means that tags nest
    cdata: bool = False  # a value may sit in <![CDATA[ ]]>
    entities: bool = False  # &amp; and &quot; stand for their characters in names and keys
    # Framing, beside what every dialect shares.
    thought: str = ""  # the markers around {reasoning}
    tokens: tuple[str, ...] = ()  # control tokens, which are no part of the prose
    prose_prefix: str = ""  # what the model writes before prose
    families: tuple[str, ...] = ()  # the models that write it; a server's parsers are those for the first
    always_thinks: bool = False  # so the reasoning parser is needed even where a reply shows no reasoning
    # In a user's row, the keys and values that name servers' parsers. `Server.parsers_for` reads them.
    server_settings: tuple[tuple[str, str], ...] = ()


_KEY_TYPES = {key: kind for key, kind in Dialect.__annotations__.items() if key not in ("name", "server_settings")}


def dialect_from_table(name: str, table: Any, server_keys: Sequence[str] = ()) -> Dialect:
    """One `[dialects.NAME]` table, in which the `server_keys` are allowed too. Raises BadInput."""
    try:
        fields = _convert_table(table, _KEY_TYPES | dict.fromkeys(server_keys, str))
        server_settings = tuple((key, fields.pop(key)) for key in server_keys if key in fields)
        row = Dialect(name, **fields, server_settings=server_settings)
        _check_forms(row)
    except ValueError as error:
        raise BadInput(f"[dialects.{name}]: {error}", "docs/dialects.md lists the keys, with examples.") from None
    return row


def dialect_to_toml(row: Dialect) -> str:
    name = row.name if re.fullmatch(r"[A-Za-z0-9_-]+", row.name) else _toml(row.name)
    changed = [(key, getattr(row, key)) for key in _KEY_TYPES if getattr(row, key) != Dialect._field_defaults.get(key)]
    lines = (f"{key} = {_toml(value)}\n" for key, value in (*changed, *row.server_settings))
    return f"[dialects.{name}]\n" + "".join(lines)


def _toml(value: Any) -> str:
    return re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _convert_table(table: Any, types: dict[str, Any]) -> dict[str, Any]:
    import msgspec

    if not isinstance(table, dict):
        raise ValueError("it must be a table")
    fields = {}
    for key, value in table.items():
        if key not in types:
            raise ValueError(f"unknown key {key!r}; {_suggest_key(key, list(types))}")
        try:
            fields[key] = msgspec.convert(value, types[key])
        except msgspec.ValidationError:
            raise ValueError(f"{key} must be {_TYPE_NAMES[types[key]]}") from None
    if missing := [key for key in ("shape", "call") if key not in fields]:
        raise ValueError(f"{missing[0]} is missing")
    return fields


def _suggest_key(key: str, keys: list[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(key, keys, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(keys)}"


def _check_forms(row: Dialect) -> None:
    named = ("{name}",) if row.shape in ("header", "tags") else ()
    _check_form("call", row.call, *named, "{body}")
    for form in row.also:
        _check_form("also", form, *named, *(() if row.shape == "tags" and "{body}" not in form else ("{body}",)))
    for form in (row.call, *row.also):
        if not first_literal(form.partition("{body}")[0]) and not form.lstrip().startswith((*named, "{body}")):
            raise ValueError(f"{form!r} must begin with a marker")
    if (row.shape == "tags") != bool(row.argument):
        raise ValueError('shape "tags" needs an argument, and no other shape takes one')
    if row.argument:
        _check_form("argument", row.argument, "{key}", "{value}", markers=True)
        if not first_literal((row.call.partition("{body}")[2]) or row.section.partition("{calls}")[2]):
            raise ValueError("call needs a closing marker after {body}")
    if row.section:
        _check_form("section", row.section, "{calls}")
        if not first_literal(row.section.partition("{calls}")[0]):
            raise ValueError("section must begin with a marker")
    if row.thought:
        _check_form("thought", row.thought, "{reasoning}", markers=True)
    for end in row.other_ends:
        _check_form("other_ends", end, markers=True)
    for token in row.tokens:
        _check_form("tokens", token, markers=True)


def _check_form(key: str, form: str, *needed: str, markers: bool = False) -> None:
    """The last of the `needed` placeholders splits the form. With `markers`, each side begins with one."""
    if len(form) > _LONGEST_FORM:
        raise ValueError(f"{key} is longer than {_LONGEST_FORM} characters")
    sides = form.split(needed[-1]) if needed else [form]
    if needed and (len(sides) != 2 or not all(placeholder in sides[0] for placeholder in needed[:-1])):
        raise ValueError(f"{key} must hold {', then '.join(needed)}")
    for side in sides:
        if markers and not first_literal(side):
            raise ValueError(f"{key} must begin and end with a marker")
        try:
            re.compile(to_pattern(side))
        except re.error:
            raise ValueError(f"{key} has a (( or )) without its partner") from None
