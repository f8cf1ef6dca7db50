"""Merge a stream's runs of events that only add text to one value, which are nearly all of a long stream.

Such an event is decoded into a small typed struct, and the fields that only repeat are skipped. The first and the last
two events of a run are still parsed whole, since checks look at how a value begins and ends.
"""

from collections.abc import Callable, Hashable
from typing import Any

from iqprobe.core.paths import FieldPath
from iqprobe.core.reply import Event

# Which value an event adds to: the paths of its text inside the event, and whatever else tells two values apart.
# There are several paths where a server sends the same reasoning under several keys.
Target = tuple[tuple[FieldPath, ...], Hashable]
# Gives the target and the text of an event that does nothing but add text. For any other event it gives None, or
# raises ValueError.
DeltaReader = Callable[[bytes], tuple[Target, str] | None]


def merged_event(first: Event, paths: tuple[FieldPath, ...], deltas: list[tuple[str, int, int]]) -> Event:
    """One event like `first`, with the text of all the deltas. Each delta is a text, a start and an end."""
    text = "".join([delta[0] for delta in deltas])
    data = first.data
    for path in paths:
        data = _with_text(data, path, text)
    return Event(data, deltas[0][1], deltas[-1][2], first.name, deltas)


def _with_text(value: Any, path: FieldPath, text: str) -> Any:
    if not path:
        return text
    copy = value.copy()
    copy[path[0]] = _with_text(value[path[0]], path[1:], text)
    return copy
