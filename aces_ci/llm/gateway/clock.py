"""A trial's time limit."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Stands still during model calls, so that a slow or rate-limited provider never puts a trial out of time."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._pauses = 0
        self._paused_at = 0.0

    @property
    def left(self) -> float:
        return self._deadline - (self._paused_at if self._pauses else time.monotonic())

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self._pauses:
            self._paused_at = time.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._deadline += time.monotonic() - self._paused_at

    async def run_out(self) -> None:
        while (left := self.left) > 0:
            await asyncio.sleep(max(left, 0.01))
