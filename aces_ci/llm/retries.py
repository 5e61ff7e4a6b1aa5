"""When to try a model call again, how many to make at once, and when to stop the run."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.llm.endpoint import Endpoint, NoKey
from aces_ci.llm.failures import NO_RESPONSE, CallFailed, RequestRefused
from aces_ci.settings import CallSettings

DEFAULT_CALLS_AT_ONCE = 24
LONGEST_WAIT = 60
RATE_LIMIT_PATIENCE = 3
"""A rate limit passes by itself, so it gets this many times the usual retries."""
OUTAGE_AFTER = 8
"""Calls in a row that used up their retries."""
TIMEOUTS_PER_REPLY = 12
"""A reply that keeps trickling in is given up after this many times `model-timeout`."""

T = TypeVar("T")


class Throttle:
    """Halves the calls under way on a rate limit, and wins them back one at a time."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._under_way = 0
        self._freed = asyncio.Condition()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._freed:
            await self._freed.wait_for(lambda: self._under_way < int(self._limit))
            self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            async with self._freed:
                self._freed.notify(max(1, int(self._limit) - self._under_way))

    def slow_down(self) -> None:
        self._limit = max(1, self._limit / 2)

    def speed_up(self) -> None:
        self._limit = min(self._ceiling, self._limit + 1 / self._limit)


class Retries:
    """The allowance of one call."""

    def __init__(self, count: int) -> None:
        self._left = count * RATE_LIMIT_PATIENCE
        self._made = 0

    def wait_after(self, failure: CallFailed) -> float | None:
        """Gives the seconds to wait before trying again, or None to give up."""
        self._left -= 1 if failure.status == 429 else RATE_LIMIT_PATIENCE
        self._made += 1
        if self._left < 0:
            return None
        with suppress(ValueError):
            if failure.retry_after is not None and float(failure.retry_after) >= 0:
                return min(float(failure.retry_after), LONGEST_WAIT)
        return min(0.25 * 2.0**self._made, LONGEST_WAIT) * random.uniform(0.5, 1)


class RetryPolicy:
    """Governs all of a run's calls to one endpoint."""

    def __init__(self, endpoint: Endpoint, settings: CallSettings, check_budget: Callable[[], None]) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._check_budget = check_budget
        self._throttle = Throttle(settings.concurrency or DEFAULT_CALLS_AT_ONCE)
        self._failed_in_a_row = 0
        self._stopped: CannotEvaluate | None = None

    async def call(
        self, attempt: Callable[[], Awaitable[T]], before_retry: Callable[[CallFailed], None] = lambda _: None
    ) -> T:
        """Repeats `attempt` while it raises a `CallFailed` that may pass. `before_retry` can raise to end that.

        Raises `RequestRefused` for a bad request, `TrialLost` when the retries are used up, and `CannotEvaluate`
        when no later call can succeed either.
        """
        retries = Retries(self._settings.model_retries)
        while True:
            try:
                return await self._try(attempt)
            except CallFailed as failure:
                self._raise_if_lasting(failure)
                if failure.status == 429:
                    self._throttle.slow_down()
                wait = retries.wait_after(failure)
                if wait is None:
                    raise self.give_up(failure) from None
                before_retry(failure)
            await asyncio.sleep(wait)

    def give_up(self, failure: CallFailed) -> TrialLost:
        """Counts a call that has used up its retries towards an outage, and gives the error to raise."""
        problem = failure.describe(self._endpoint.name)
        self._failed_in_a_row += 1
        if self._failed_in_a_row >= OUTAGE_AFTER:
            outage = f"{OUTAGE_AFTER} calls in a row failed. {problem} Run again once that is mended."
            self._stopped = CannotEvaluate(outage)
        return TrialLost(problem)

    async def _try(self, attempt: Callable[[], Awaitable[T]]) -> T:
        longest = self._settings.model_timeout * TIMEOUTS_PER_REPLY
        async with self._throttle.slot():
            if self._stopped:
                raise self._stopped
            self._check_budget()
            try:
                async with asyncio.timeout(longest):
                    result = await attempt()
            except TimeoutError:
                raise CallFailed(NO_RESPONSE, "its reply did not end in time; see `model-timeout`") from None
        self._failed_in_a_row = 0
        self._throttle.speed_up()
        return result

    def _raise_if_lasting(self, failure: CallFailed) -> None:
        endpoint = self._endpoint
        if remedy := failure.lasting_remedy:
            problem = failure.describe(endpoint.name)
            if failure.status in (401, 403) and endpoint.lacks_its_key:
                self._stopped = NoKey(f"{problem} {endpoint.key_advice}")
            else:
                self._stopped = CannotEvaluate(f"{problem} {remedy}")
            raise self._stopped from None
        if not failure.may_pass:  # one case's bad request is no outage
            raise RequestRefused(endpoint.name, failure) from None
