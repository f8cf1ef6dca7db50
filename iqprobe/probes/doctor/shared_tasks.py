"""Work that several steps need is done once, however many of them ask at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class SharedTasks:
    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[Any]] = {}

    def start(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(work())
        return self._tasks[key]

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return await asyncio.shield(self.start(key, work))

    async def cancel(self) -> None:
        """Stop whatever is unfinished. The same work can be started again afterwards."""
        while unfinished := [task for task in self._tasks.values() if not task.done()]:
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished)
        self._tasks = {key: task for key, task in self._tasks.items() if not (task.cancelled() or task.exception())}


async def together(*work: Awaitable[T]) -> list[T]:
    """Like `asyncio.gather`, but nothing goes on in the background after one of them fails."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
