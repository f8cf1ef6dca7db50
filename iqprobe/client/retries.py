"""When to send a request, and when to send it again to a server that was busy."""

import asyncio
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from iqprobe.checks.availability import waiting_can_help
from iqprobe.core.result import Result

MAX_RETRIES = 2
_FIRST_DELAY = 0.5
_LONGEST_DELAY = 60.0
_RETRY_DELAY = re.compile(rb'"retryDelay": ?"([\d.]+)s"')
_TIMER_SLACK = 0.002  # a sleep ends about this late, which would otherwise add up


class Pace:
    """Spaces requests evenly, first come first served."""

    def __init__(self, per_second: float) -> None:
        self._gap, self._next = 1 / per_second, 0.0
        self._turn = asyncio.Lock()

    async def wait(self) -> None:
        async with self._turn:
            await asyncio.sleep(self._next - time.monotonic())
            self._next = max(self._next, time.monotonic() - _TIMER_SLACK) + self._gap


def retry_delay(result: Result, retries: int) -> float | None:
    """Seconds to wait before trying a busy server again, or None to give up."""
    exchange = result.exchange
    if exchange is None or not waiting_can_help(result):
        return None
    if retries >= MAX_RETRIES or exchange.headers.get("x-should-retry") == "false":
        return None
    delay: float = _FIRST_DELAY * 2**retries
    with suppress(ValueError):
        if milliseconds := exchange.headers.get("retry-after-ms"):
            delay = float(milliseconds) / 1000
        elif after := exchange.headers.get("retry-after"):
            delay = float(after) if after[0].isdigit() else parsedate_to_datetime(after).timestamp() - time.time()
        elif asked := _RETRY_DELAY.search(exchange.body):
            delay = float(asked[1])
    return max(delay, 0) if delay <= _LONGEST_DELAY else None
