"""What a bulk run is about to send, and how far it has got."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from iqprobe.probes.bulk.tally import Tally
from iqprobe.report.terminal.screen import Screen, count

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_SECONDS = 10


def announce(
    screen: Screen, tally: Tally, run: str, concurrency: int, max_requests: int | None, requests_per_try: int
) -> None:
    left = (tally.requests - tally.done) * requests_per_try
    if tally.done:
        screen.line(f"{tally.done:,} of {count(tally.requests, 'request')} were done before.")
    if max_requests is not None and max_requests <= left:
        most = f"{count(max_requests, 'request')}, retries included"
    else:
        most = f"{count(left, 'request')}, plus retries" + (f" up to {max_requests:,} in all" if max_requests else "")
    pace = f", {concurrency:,} at a time" if concurrency > 1 else ""
    screen.line(f"Sending at most {most}{pace}. The run is {run}")


def _so_far(tally: Tally) -> str:
    return f"{tally.failed:,} failed, {tally.done - tally.tested:,} untested"


class ProgressDisplay:
    """Shows progress as a bar, or as a line now and then in a log."""

    def __init__(self, screen: Screen, *, as_bar: bool) -> None:
        self._screen, self._due = screen, time.monotonic() + _LOG_SECONDS
        self._as_bar = as_bar
        self._bar: Progress | None = None

    def update(self, tally: Tally) -> None:
        if self._bar:
            self._bar.update(
                self._bar.task_ids[0], completed=tally.done, total=tally.requests, description=_so_far(tally)
            )
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_SECONDS
            self._screen.line(f"{tally.done:,} of {tally.requests:,} done: {_so_far(tally)}")

    @contextmanager
    def shown(self, tally: Tally) -> Iterator[None]:
        self._bar = _new_bar(self._screen, tally) if self._as_bar else None
        try:
            with self._bar or nullcontext():
                yield
        finally:
            self._bar = None

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the bar away while something else is printed."""
        if self._bar:
            self._bar.stop()
        yield
        if self._bar:
            self._bar.start()


def _new_bar(screen: Screen, tally: Tally) -> "Progress":
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(30), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    bar = Progress(*columns, console=screen.console, transient=True, redirect_stdout=False, refresh_per_second=4)
    bar.add_task(_so_far(tally), total=tally.requests, completed=tally.done)
    return bar
