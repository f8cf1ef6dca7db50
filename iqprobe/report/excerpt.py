"""The offending bytes with a caret under them, as a compiler shows an error."""

import re
from itertools import pairwise
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.report.terminal.screen import visible

_LINE_END = re.compile(rb"[\r\n]")
_REACH = 400  # bytes on either side; more than any terminal shows


class Excerpt(NamedTuple):
    before: str
    marked: str
    after: str
    underline: str  # to print under the three


def excerpt(body: bytes, finding: Finding, width: int) -> Excerpt | None:
    from rich.cells import cell_len

    if finding.span is None or not body:
        return None
    start, end = finding.span
    caret = finding.caret if finding.caret is not None else start
    low = max(caret - _REACH, body.rfind(b"\n", 0, caret) + 1, body.rfind(b"\r", 0, caret) + 1)
    line_end = _LINE_END.search(body, caret, caret + _REACH)
    high = line_end.start() if line_end else min(len(body), caret + _REACH)
    if _LINE_END.search(body, start, caret):
        start = caret  # the value began in an earlier event, and what lies between is not part of it
    cuts = [low, min(max(start, low), caret), caret, max(min(end, high), caret), high]
    before, lead, rest, after = (
        visible(body[begin:stop].decode("utf-8", "backslashreplace")) for begin, stop in pairwise(cuts)
    )
    if not lead:
        before = before.lstrip()
    # The caret stays on screen, with what leads up to it on its left.
    left = _keep_end(
        before + lead, max(width // 3, width - cell_len(rest + after), min(cell_len(lead) + 16, width * 2 // 3))
    )
    right = _keep_start(rest + after, width - cell_len(left))
    lead, rest = left[max(len(left) - len(lead), 0) :], right[: len(rest)]
    before = left[: len(left) - len(lead)]
    underline = " " * cell_len(before) + "~" * cell_len(lead) + "^" + "~" * (cell_len(rest) - 1)
    return Excerpt(before, lead + rest, right[len(rest) :], underline)


def _keep_start(text: str, cells: int) -> str:
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= cells else set_cell_size(text, max(cells - 3, 1)).rstrip() + "..."


def _keep_end(text: str, cells: int) -> str:
    return _keep_start(text[::-1], cells)[::-1]
