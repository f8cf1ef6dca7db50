"""Check a stored or configured value against the dataclass that describes it."""

import re
from typing import Any, TypeVar

from iqprobe.core.errors import BadInput

Shape = TypeVar("Shape")

_MSGSPEC_ERROR = re.compile(r"(?P<reason>.*?)(?: - at `\$\.?(?P<place>.*)`)?", re.DOTALL)
_PLAIN_WORDS = {
    r"Object missing required field `(.*)`": r"has no \1",
    r"Object contains unknown field `(.*)`": r"can have no setting '\1'",
    r"Invalid enum value .*": "is not one of the allowed values",
}
_WRONG_TYPE = re.compile(r"Expected `(.*?)(?: \| null)?`, got `(.*)`")
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a decimal number",
    "bool": "true or false",
    "array": "a list",
    "object": "a set of named values",
}


def read_shape(value: Any, shape: type[Shape], source: object, fix: str = "") -> Shape:
    """`source` names the file or the table in an error. A wrong value is never quoted, since it may be a key."""
    import msgspec  # slow to import, and most commands read no such file

    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        found = _MSGSPEC_ERROR.fullmatch(str(error))
        assert found
        subject = f"{source}: {found['place'].replace('[...]', '.*')}" if found["place"] else source
        raise BadInput(f"{subject} {_in_plain_words(found['reason'])}", fix) from None


def _in_plain_words(reason: str) -> str:
    if found := _WRONG_TYPE.fullmatch(reason):
        wanted, given = (
            " or ".join(_TYPE_WORDS.get(name, name) for name in names.split(" | ")) for names in found.groups()
        )
        return f"has the wrong type: it must be {wanted}, and it is {given}"
    for pattern, words in _PLAIN_WORDS.items():
        if found := re.fullmatch(pattern, reason, re.DOTALL):
            return found.expand(words)
    return f"is not valid: {reason}"
