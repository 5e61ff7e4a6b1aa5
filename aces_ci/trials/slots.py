"""How many trials run at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    """Serves trials in the order that they ask."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._free = asyncio.Semaphore(count)

    @property
    def has_idle(self) -> bool:
        return not self._free.locked()

    def starting_line(self, arms: int) -> asyncio.Barrier:
        """Makes a line at which the arms of a pair wait for each other, so that a bad minute hits them all."""
        return asyncio.Barrier(arms if arms <= self.count else 1)

    @asynccontextmanager
    async def one(self, starting_line: asyncio.Barrier) -> AsyncIterator[None]:
        async with self._free:
            await starting_line.wait()
            yield
