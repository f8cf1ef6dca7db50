"""How many of doctor's requests may be in flight at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Gate:
    """Starts at one request at a time. Requests pass in the order in which they arrive."""

    def __init__(self) -> None:
        self.limit = 1
        self._in_flight, self._is_paused = 0, False
        self._queue, self._released = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._is_paused or self._in_flight >= self.limit:
                await self._released.wait()
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._released.set()
            self._released = asyncio.Event()

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Wait for the requests in flight. Those that are queued stay there, for the caller to cancel."""
        self._is_paused = True
        try:
            while self._in_flight:
                await self._released.wait()
            yield
        finally:
            self._is_paused = False
