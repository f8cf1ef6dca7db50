"""Values that a model can only know by having been shown them."""

from random import Random

from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result

# Letters between the digits keep a model from rounding the value or reading it as a measurement.
_LETTERS, _DIGITS = "BGHJKMNPQRVWXZ", "23456789"


def unguessable(chance: Random) -> str:
    return "".join(chance.choice(_LETTERS if kind == "L" else _DIGITS) for kind in "LDLDDLD")


def as_result(value: str) -> str:
    """A tool's result, worded so that even a small model repeats the value."""
    return f"The answer is {value}."


def repeats(result: Result, value: str) -> bool:
    """Whether the model wrote the value anywhere, which proves that it saw it."""
    written = [result.reply.text, result.reasoning, [call.arguments for call in result.reply.calls]]
    return value.casefold() in dump_json(written).casefold()
