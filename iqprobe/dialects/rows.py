"""One row of the dialect table, and its form in iqprobe.toml."""

import json
import re
from typing import Any, Literal, NamedTuple, get_args

from iqprobe.core.errors import BadInput
from iqprobe.dialects.forms import first_literal, to_pattern

Shape = Literal["object", "header", "tags", "python"]
_LONGEST_FORM = 400


class Dialect(NamedTuple):
    """A call syntax. The fields that hold markers are forms: see `forms.py`."""

    name: str
    shape: Shape
    call: str  # one call: {body} is an object, the arguments, the argument tags or Python calls, by shape
    section: str = ""  # a wrapper around one or more {calls}
    also: tuple[str, ...] = ()  # other spellings of `call`, which are read and never written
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
    # Who writes it, and the servers' parsers for the first of them.
    families: tuple[str, ...] = ()
    vllm: str = ""
    vllm_reasoning: str = ""
    vllm_plugin: str = ""
    sglang: str = ""
    sglang_reasoning: str = ""
    always_thinks: bool = False  # so the reasoning parser is needed even where a reply shows no reasoning


def dialect_from_table(name: str, table: dict[str, Any]) -> Dialect:
    """One `[dialects.NAME]` table. Raises BadInput."""
    try:
        if not isinstance(table, dict):
            raise ValueError("it must be a table")
        fields = {key: _field(key, value) for key, value in table.items()}
        if missing := [key for key in ("shape", "call") if key not in fields]:
            raise ValueError(f"{missing[0]} is missing")
        row = Dialect(name, **fields)
        _check_forms(row)
    except ValueError as error:
        raise BadInput(f"[dialects.{name}]: {error}", "docs/dialects.md lists the keys, with examples.") from None
    return row


def dialect_to_toml(row: Dialect) -> str:
    name = row.name if re.fullmatch(r"[A-Za-z0-9_-]+", row.name) else _toml(row.name)
    changed = [(key, value) for key, value in row._asdict().items() if value != Dialect._field_defaults.get(key)]
    return f"[dialects.{name}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in changed if key != "name")


def _toml(value: Any) -> str:
    return re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _field(key: str, value: Any) -> Any:
    keys = Dialect._fields[1:]
    if key not in keys:
        from difflib import get_close_matches

        nearest = get_close_matches(str(key), keys, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(keys)}"
        raise ValueError(f"unknown key {key!r}; {hint}")
    default = Dialect._field_defaults.get(key, "")
    if isinstance(default, tuple):
        if not isinstance(value, list | tuple) or not all(isinstance(entry, str) for entry in value):
            raise ValueError(f"{key} must be a list of strings")
        return tuple(value)
    if type(value) is not type(default):
        raise ValueError(f"{key} must be {'true or false' if isinstance(default, bool) else 'a string'}")
    return value


def _check_forms(row: Dialect) -> None:
    if row.shape not in get_args(Shape):
        raise ValueError(f"shape is {row.shape!r}, not one of {', '.join(get_args(Shape))}")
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
