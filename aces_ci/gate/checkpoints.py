"""When the gate looks at the evidence, and when it gives up."""

import math
from dataclasses import dataclass

ALLOWANCE = 64
"""In pairs, so a small suite gets more rounds."""
FEWEST_ROUNDS_ALLOWED = 6
FIRST_LOOK_PAIRS = 6
FIRST_LOOK_ROUNDS = 2
"""One round says nothing about run-to-run noise."""
GROWTH = 4 / 3
"""Looks that thin out as the evidence grows give chance few openings."""
TOO_CLOSE_TO_THE_LAST = 0.88


@dataclass(frozen=True)
class Checkpoints:
    rounds: tuple[int, ...]

    @classmethod
    def plan(cls, cases: int, max_rounds: int | None, least_rounds: int = 0) -> "Checkpoints":
        """Spaces the looks for this many cases. `max_rounds` takes the place of the allowance."""
        last = max_rounds or max(FEWEST_ROUNDS_ALLOWED, math.ceil(ALLOWANCE / cases))
        look = max(FIRST_LOOK_ROUNDS, math.ceil(FIRST_LOOK_PAIRS / cases), least_rounds)
        early = []
        while look <= last * TOO_CLOSE_TO_THE_LAST:
            early.append(look)
            look = math.ceil(look * GROWTH)
        return cls((*early, last))

    @property
    def first(self) -> int:
        return self.rounds[0]

    @property
    def last(self) -> int:
        return self.rounds[-1]

    def after(self, rounds: int) -> int | None:
        """Gives the next look, or None after the last."""
        return next((look for look in self.rounds if look > rounds), None)
