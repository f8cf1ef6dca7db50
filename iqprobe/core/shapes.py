"""Check a stored or configured value against the dataclass that describes it."""

import re
from typing import Any, TypeVar

from iqprobe.core.errors import BadInput

Shape = TypeVar("Shape")

_MSGSPEC_ERROR = re.compile(r"(?P<reason>.*?)(?: - at `\$\.?(?P<place>.*)`)?", re.DOTALL)


def read_shape(value: Any, shape: type[Shape], source: object, fix: str = "") -> Shape:
    """`source` names the file or the table in an error. A wrong value is never quoted, since it may be a key."""
    import msgspec  # slow to import, and most commands read no such file

    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        found = _MSGSPEC_ERROR.fullmatch(str(error))
        assert found
        reason = re.sub(r"(?s)^Invalid enum value.*", "It is not one of the allowed values", found["reason"])
        subject = f"{source}: {found['place']}" if found["place"] else source
        raise BadInput(f"{subject} is not valid. {reason}", fix) from None
