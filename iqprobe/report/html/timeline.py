"""When a reply's bytes arrived, as a chart of a fixed size however long the stream."""

from bisect import bisect
from itertools import accumulate, pairwise
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.result import Result

_WIDTH, _HEIGHT = 500, 100  # the chart's viewBox


class Timeline(NamedTuple):
    path: str
    marks: list[tuple[int, float, Finding]]  # x, seconds
    pieces: int
    first: float
    seconds: float
    pause: tuple[float, float]  # the longest: its length and its start


def timeline(result: Result) -> Timeline | None:
    exchange = result.exchange
    if not (exchange and exchange.arrivals and result.stream):
        return None
    times = [seconds for seconds, _ in exchange.arrivals]
    sizes = list(accumulate(size for _, size in exchange.arrivals))
    seconds = max(exchange.seconds or 0, *times, 0.001)

    def x(time: float) -> int:
        return int(time / seconds * _WIDTH) if 0 <= time <= seconds < float("inf") else 0

    # The last size in each column stands for it.
    heights = {
        x(time): _HEIGHT - size * (_HEIGHT - 6) // max(sizes[-1], 1) for time, size in zip(times, sizes, strict=True)
    }
    path = f"M0 {_HEIGHT}" + "".join(f"H{column}V{height}" for column, height in heights.items()) + f"H{_WIDTH}"
    marks = []
    for finding in result.findings if sizes[-1] == len(exchange.body) else ():  # else it came compressed
        if finding.span:
            time = times[min(bisect(sizes, finding.span[0]), len(times) - 1)]
            marks.append((min(x(time), _WIDTH - 1), time, finding))
    pause = max(((later - earlier, earlier) for earlier, later in pairwise(times)), default=(0.0, times[0]))
    return Timeline(path, marks, len(times), times[0], seconds, pause)
