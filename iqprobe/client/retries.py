"""When to send a request or send it again, and what to change in a built-in one that the server refused."""

import asyncio
import re
import time
from collections.abc import Collection
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from iqprobe.checks.delivery import BUSY_STATUSES
from iqprobe.core.result import Result
from iqprobe.inputs.payload import OPTIONAL_FIELDS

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
    exchange, lead = result.exchange, result.lead
    if not (exchange and lead and lead.code == "UNAVAILABLE" and exchange.status in BUSY_STATUSES):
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


def refused_option(result: Result, request: dict[str, Any]) -> str | None:
    """An option of the request that the server's refusal names."""
    exchange = result.exchange
    if not (exchange and result.lead and exchange.status in (400, 422)):
        return None
    if result.lead.code != "ERROR_IN_BODY":
        return None
    said = exchange.body.decode("utf-8", "replace")
    return next((option for option in OPTIONAL_FIELDS if option in request and option in said), None)


def without_refused(request: dict[str, Any], refused: Collection[str]) -> dict[str, Any]:
    kept = {key: value for key, value in request.items() if key not in refused}
    if "max_tokens" in refused and "max_tokens" in request:
        kept["max_completion_tokens"] = request["max_tokens"]  # the limit itself is never dropped
    return kept
