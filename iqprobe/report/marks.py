"""A body cut into pieces of text, with each finding's bytes as a piece of their own."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from iqprobe.core.finding import Finding


class Piece(NamedTuple):
    text: str
    findings: Sequence[Finding] = ()
    is_gap: bool = False


def marked(body: bytes, findings: Sequence[Finding], limit: int) -> Iterator[Piece]:
    """About `limit` bytes at most: of a larger body, its two ends and what surrounds each finding."""
    spans = [(_widened(finding.span, body), finding) for finding in findings if finding.span]
    points = [0, len(body), *(span[0] for span, _ in spans), *(f.caret for _, f in spans if f.caret is not None)]
    reach = len(body) if len(body) <= limit else limit // (2 * len(set(points)) - 2)
    windows = [(max(point - reach, 0), min(point + reach, len(body))) for point in points]
    cuts = {_character_start(body, edge) for span in (*windows, *(span for span, _ in spans)) for edge in span}
    windows = [(_character_start(body, start), _character_start(body, end)) for start, end in windows]
    skipped = 0
    for start, end in pairwise(sorted(cuts)):
        if not any(low <= start < high for low, high in windows):
            skipped += end - start
            continue
        if skipped:
            yield Piece(f"\n[… {skipped:,} bytes left out …]\n", is_gap=True)
            skipped = 0
        here = [finding for (low, high), finding in spans if low <= start < high]
        yield Piece(body[start:end].decode("utf-8", "backslashreplace").replace("\r\n", "\n"), here)


def _widened(span: tuple[int, int], body: bytes) -> tuple[int, int]:
    """At least one whole character, or there would be nothing to mark."""
    start = _character_start(body, min(span[0], max(len(body) - 1, 0)))
    end = min(max(span[1], start + 1), len(body))
    while end < min(len(body), span[1] + 4) and body[end] & 0xC0 == 0x80:
        end += 1
    return start, end


def _character_start(body: bytes, position: int) -> int:
    starts = (at for at in range(position, max(position - 4, -1), -1) if at >= len(body) or body[at] & 0xC0 != 0x80)
    return next(starts, position)
