"""How a template writes a call's values."""

import re
from typing import NamedTuple

from iqprobe.prompts.markers import MARKER, after, between
from iqprobe.templates.facts import QUOTED_KEY
from iqprobe.templates.samples import IDS, KEYS, NAMES, QUESTION, RESULTS, VALUES, Samples, parameter, tool


class CallStyle(NamedTuple):
    example: str
    raw_strings: bool  # a string is written with no escaping
    untyped: bool  # "123" and 123 are written alike
    value_end: str | None  # the marker that a raw string can't hold
    true: str
    null: str | None  # None if a null argument is left out
    name_from_id: bool  # the tool's name reaches the prompt only inside the call's id
    double_encoded: bool
    python_in_json: bool


def measure_calls(samples: Samples) -> CallStyle:
    def written(value: object) -> str:
        return after(samples.text(samples.tool_loop([(NAMES[0], {KEYS[0]: value, KEYS[1]: VALUES[1]})])), QUESTION)

    def spelling(value: object, words: str) -> str | None:
        found = re.search(words, between(written(value), KEYS[0], KEYS[1]), re.IGNORECASE)
        return found[0] if found else None

    needs_escaping = f'{VALUES[0]}"\\\n{VALUES[0]}'
    is_raw = needs_escaping in written(needs_escaping)
    closer = MARKER.match(after(written(needs_escaping), VALUES[0]).lstrip())
    history = after(samples.text(samples.tool_loop()), QUESTION).partition(RESULTS[0])[0]
    return CallStyle(
        example=_example(samples),
        raw_strings=is_raw,
        untyped=written("123") == written(123),
        value_end=closer[0] if closer and is_raw else None,
        true=spelling(True, "true") or "true",
        null=spelling(None, "null|none"),
        name_from_id=NAMES[0] not in history and IDS[0] in history,
        double_encoded=bool(QUOTED_KEY.search(history)),
        python_in_json=f'"{NAMES[0]}"' in history and f"{{'{KEYS[0]}':" in history,
    )


def _example(samples: Samples) -> str:
    declared = tool("get_time", {"city": parameter("string")})
    written = samples.calls_written([("get_time", {"city": "Lima"})], [declared]).replace(IDS[0], "ID")
    trimmed = samples.without_end_of_turn(written)
    return written if trimmed[-1:].isalnum() else trimmed
