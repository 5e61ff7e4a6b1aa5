"""What a run may spend, and what it has spent."""

import time

from aces_ci.errors import BudgetSpent
from aces_ci.results.trial import Usage
from aces_ci.settings import Settings

CLOCK_SLACK = 0.05
"""Timers may fire this much before their deadline."""


class Budget:
    def __init__(self, settings: Settings) -> None:
        self._limits = settings
        self._deadline = time.monotonic() + settings.max_minutes * 60
        self.spent = Usage()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def charge(self, usage: Usage) -> None:
        self.spent += usage

    @property
    def exhausted(self) -> str | None:
        """Which limit has been reached, and the remedy."""
        limits = self._limits
        if limits.max_tokens is not None and self.spent.tokens >= limits.max_tokens:
            return f"The run used its {limits.max_tokens:,} tokens. Raise `max-tokens`."
        if limits.max_cost is not None and (self.spent.cost_usd or 0) >= limits.max_cost:
            return f"The run used its ${limits.max_cost:g}. Raise `max-cost`."
        if self.seconds_left <= CLOCK_SLACK:
            return f"The run used its {limits.max_minutes:g} minutes. Raise `max-minutes`."
        return None

    def check(self) -> None:
        """Call before spending. Calls under way finish, so a limit is overshot by at most those."""
        if problem := self.exhausted:
            raise BudgetSpent(problem)
