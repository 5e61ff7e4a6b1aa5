"""The sequential test of one lift against a threshold."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from aces_ci.gate.intervals import Deltas, Scope, estimate, measured

RoundVerdict = Literal["pass", "fail", "continue", "inconclusive", "error"]

# One-sided. However many rounds are allowed, the early looks share the same allowance.
EARLY_LOOKS_ALPHA = 0.05
LAST_LOOK_ALPHA = 0.014
ONLY_LOOK_ALPHA = 0.025
MOST_PAIRS_LOST = 0.2
FEWEST_PAIRS_TO_STOP = 4
"""Three wins or losses in a row are too common with pass/fail scores."""


@dataclass(frozen=True)
class Decision:
    verdict: RoundVerdict
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Look:
    """The point in a run at which the evidence is examined."""

    round: int
    max_rounds: int
    requested_scope: Scope = "suite"

    @property
    def last(self) -> bool:
        return self.round >= self.max_rounds

    @property
    def decisive(self) -> bool:
        """One round says nothing about run-to-run noise."""
        return self.last or self.round >= 2

    @property
    def scope(self) -> Scope:
        return "cases" if self.max_rounds == 1 else self.requested_scope

    @property
    def alpha(self) -> float:
        if self.max_rounds <= 2:
            return ONLY_LOOK_ALPHA
        return LAST_LOOK_ALPHA if self.last else EARLY_LOOKS_ALPHA / max(4, self.max_rounds - 2)

    @property
    def harm_alpha(self) -> float:
        """For the previous version and negative controls, where a chance result blocks a good change."""
        return self.alpha / 2

    @property
    def deepest_crash(self) -> float:
        """How far one pair could fall: from +1 to -1, if the baseline's best run meets the skill's worst.

        That takes six pairs to rule out. A run that is cut short relies on its arms being independent.
        """
        return 1.3 if self.last and self.max_rounds < 6 else 2

    def has_enough(self, deltas: Deltas) -> bool:
        return self.last or int(np.isfinite(deltas).sum()) >= FEWEST_PAIRS_TO_STOP


def loss_problem(deltas: Deltas, look: Look) -> str | None:
    """Why too little is left to conclude anything."""
    lost = int(np.isnan(deltas).sum())
    # A second round can still make up for a bad first one, unless most of it was lost.
    if lost > deltas.size * (MOST_PAIRS_LOST if look.decisive else 0.5):
        return f"{lost} of {deltas.size} pairs were lost."
    if look.decisive and len(measured(deltas)) < len(deltas):
        return "A case has no pair left."
    return None


def decide(deltas: ArrayLike, threshold: float = 0.05, max_rounds: int = 6, scope: Scope = "suite") -> Decision:
    """The gate's rule for lift. Call it after every round until the verdict is not `continue`.

    `deltas` holds with-skill minus baseline scores, cases by rounds so far, with NaN where a pair was lost.
    """
    table = np.asarray(deltas, dtype=float)
    if table.ndim != 2 or (np.abs(table) == math.inf).any():
        raise ValueError("deltas must be a table of finite numbers or NaN: a row per case, a column per round")
    if max_rounds < 1 or math.isnan(threshold):
        raise ValueError("max_rounds must be at least 1, and threshold a number")
    look = Look(table.shape[1], max_rounds, scope)
    if not table.size or loss_problem(table, look):
        return Decision("error", math.nan, math.nan, math.nan)
    lift = estimate(table, look.scope).guarded_interval(look.alpha, look.deepest_crash)
    verdict: RoundVerdict = "inconclusive" if look.last else "continue"
    if look.decisive and lift.low > threshold and look.has_enough(table):
        verdict = "pass"
    elif look.decisive and lift.high < threshold:
        verdict = "fail"
    return Decision(verdict, lift.mean, lift.low, lift.high)
