"""What became of `TYPED_ARGUMENTS` in a call that a template wrote, whatever its syntax."""

import re

from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.scan import read_text
from iqprobe.prompts.conversations import NESTED_VALUE, TOOL, TYPED_ARGUMENTS
from iqprobe.prompts.layout import TOOLS

# Each value must come after its own key and before the next key.
_VALUES = {
    "false": re.compile(r"hourly(?:(?!offset).)*?false", re.DOTALL | re.IGNORECASE),
    "0": re.compile(r"offset(?:(?!radius).)*?0", re.DOTALL),
    "a nested value": re.compile(NESTED_VALUE),
}


def lost_values(written: str) -> list[str]:
    return [value for value, pattern in _VALUES.items() if not pattern.search(written)]


def is_wrong_python(written: str, dialects: tuple[Dialect, ...]) -> bool:
    """Python's rules are known, so a call in that syntax is wrong if it does not read back as it was given."""
    call = re.search(rf"{TOOL}\(ahead=.*\)", written, re.DOTALL)
    if call is None:
        return False
    readings = (read_text(text, TOOLS, dialects) for text in (written, f"[{call[0]}]"))
    return not any(read.args == TYPED_ARGUMENTS for reading in readings for read in reading.calls)
