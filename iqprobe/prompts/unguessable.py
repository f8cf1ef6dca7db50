"""Values that a model can only know by having been shown them."""

import re
from random import Random

from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result

# Letters between the digits keep a model from rounding the value or reading it as a measurement.
_LETTERS, _DIGITS = "BGHJKMNPQRVWXZ", "23456789"


def unguessable(rng: Random) -> str:
    return "".join(rng.choice(_LETTERS if kind == "L" else _DIGITS) for kind in "LDLDDLD")


def as_result(tool: str, value: str) -> str:
    """A result under the last word of the tool's name, as even a small model takes that for the answer."""
    words = re.findall(r"[A-Z]?[a-z]+", tool) or ["result"]
    return dump_json({words[-1].lower(): f"code {value}"})


def repeats(result: Result, value: str) -> bool:
    """Whether the model wrote the value anywhere, which proves that it saw it."""
    written = [result.reply.text, result.reasoning, [call.arguments for call in result.reply.calls]]
    return value.casefold() in dump_json(written).casefold()
