"""The four shapes of a call's body. Each module reads one and writes one."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from iqprobe.dialects.forms import fill
from iqprobe.dialects.pieces import Broken, Source, TextCall
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.shapes import header, objects, python, tags
from iqprobe.dialects.syntax import Syntax

Reader = Callable[[Source, Syntax, re.Match[str]], Sequence[TextCall | Broken]]


class Body(NamedTuple):
    # What must follow the opening markers: for the row to be preferred, then for it to be tried at all.
    starts: Callable[[Syntax], tuple[str, ...]]
    read: Reader  # gives nothing if the text is not of this syntax after all
    write: Callable[[Dialect, str, dict[str, Any]], str]


SHAPES = {
    "object": Body(objects.starts, objects.read, objects.write),
    "header": Body(header.starts, header.read, header.write),
    "tags": Body(tags.starts, tags.read, tags.write),
    "python": Body(python.starts, python.read, python.write),
}


def write_call(row: Dialect, name: str, args: dict[str, Any]) -> str:
    """One call as the model would write it."""
    call = fill(row.call, name=tags.escape(row, name), body=SHAPES[row.shape].write(row, name, args))
    return fill(row.section, calls=call) if row.section else call
