"""Hunyuan's tags, to which each checkpoint adds a suffix of its own, as in `<tool_call:opensource>`."""

from functools import lru_cache

from iqprobe.dialects.forms import compiled
from iqprobe.dialects.rows import Dialect
from iqprobe.dialects.table import DIALECTS

SUFFIXED_STARTS = ("<tool_calls:", "<tool_call:", "<think:", "</think:")
_SUFFIXED_ROWS = ("hunyuan-v3", "hunyuan-v4")


def suffix_at(text: str, position: int) -> str:
    """The suffix, with its colon, of the tag whose colon ends at `position`. Empty if no whole tag is there."""
    found = compiled(r"[\w.\-]{1,64}+(?=>)").match(text, position)
    return f":{found[0]}" if found else ""


@lru_cache(maxsize=64)
def suffixed_rows(suffix: str) -> tuple[Dialect, ...]:
    def spell(form: str) -> str:
        return form.replace(">", f"{suffix}>")

    thought = spell("<think>{reasoning}</think>")
    return tuple(
        row._replace(call=spell(row.call), section=spell(row.section), argument=spell(row.argument), thought=thought)
        for row in map(DIALECTS.__getitem__, _SUFFIXED_ROWS)
    )
