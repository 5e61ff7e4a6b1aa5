"""Intervals for a mean paired difference. `deltas` is cases by rounds, with NaN where a pair was lost."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from aces_ci.results.report import Interval

Deltas = NDArray[np.float64]
Scope = Literal["suite", "cases"]

# Two imaginary observations of ordinary noise, so that identical attempts never claim certainty.
PRIOR_DEGREES = 2
PRIOR_VARIANCE = 0.125
UNSEEN_CRASH_RISK = 0.035
STEADY_BELOW, NOISY_ABOVE = 0.08, 0.14
"""Standard deviations of the differences."""
CHANCE_DOWNSIDE, FADES_AFTER = 0.3, 10
"""Small samples of symmetric noise show about this much, and those of more observations less."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float
    """Of the mean."""
    degrees: float
    observations: int
    downside: float
    """The typical size of a rare drop, from 0 (the differences are symmetric) to 1 (crashes)."""
    steadiness: float = 0
    """From 0 (the differences are noisy) to 1 (they hardly vary, and say nothing of how bad one could be)."""

    def interval(self, alpha: float) -> Interval:
        """A t interval that leaves `alpha` on each side."""
        margin = float(stdtrit(self.degrees, 1 - alpha)) * self.variance**0.5 if self.degrees else 2
        return Interval(mean=self.mean, low=max(-1, self.mean - margin), high=min(1, self.mean + margin))

    def guarded_interval(self, alpha: float, deepest_crash: float) -> Interval:
        """The t interval, with a lower bound that also holds for a skill that now and then scores zero.

        A sample with too few such crashes has both a high mean and a low variance, which fools a t bound.
        """
        plain = self.interval(alpha)
        # The Cornish-Fisher term for skew covers crashes that were seen. Doubled, as a lucky sample understates it.
        skew = self.downside * (2 * float(ndtri(alpha)) ** 2 + 1) / (3 * self.observations)
        # The highest crash rate that could well have shown no crash at all covers the rest.
        depth = 1 + self.steadiness * min(max(0, self.mean), deepest_crash - 1)
        unseen = depth * (1 - UNSEEN_CRASH_RISK ** (1 / self.observations))
        return Interval(mean=plain.mean, low=max(-1, min(plain.low - skew, self.mean - unseen)), high=plain.high)


def measured(deltas: Deltas) -> Deltas:
    """The cases that have at least one pair."""
    return deltas[~np.isnan(deltas).all(axis=1)]


def case_means(deltas: Deltas) -> Deltas:
    deltas = measured(deltas)
    means: Deltas = np.nansum(deltas, axis=1) / (~np.isnan(deltas)).sum(axis=1)
    return means


def estimate(deltas: Deltas, scope: Scope = "suite") -> Estimate:
    """Needs at least one pair. Every case weighs the same, however many of its pairs were lost."""
    deltas = measured(deltas)
    means = case_means(deltas)
    mean, cases = float(means.mean()), len(means)
    if scope == "cases":
        spread = float(((means - mean) ** 2).sum())
        variance = (spread + PRIOR_DEGREES * PRIOR_VARIANCE) / max(cases - 1, 1) / cases
        return Estimate(mean, variance, cases - 1, cases, _downside(means), _steadiness(spread, cases - 1))
    pairs = (~np.isnan(deltas)).sum(axis=1)
    squares = np.nansum((deltas - means[:, None]) ** 2, axis=1)
    pooled = (float(squares.sum()) + PRIOR_DEGREES * PRIOR_VARIANCE) / (int(pairs.sum()) - cases + PRIOR_DEGREES)
    # Where some cases never vary, only the others tell how well the variance is known.
    varying = squares > 1e-9
    degrees = int((pairs - 1)[varying if varying.any() else ...].sum()) + PRIOR_DEGREES
    variance = pooled * float((1 / pairs).sum()) / cases**2
    steadiness = _steadiness(float(squares.sum()), int(pairs.sum()) - cases)
    return Estimate(mean, variance, degrees, int(pairs.sum()), _downside(deltas[~np.isnan(deltas)]), steadiness)


def _steadiness(squares: float, degrees: int) -> float:
    return float(np.interp((squares / max(degrees, 1)) ** 0.5, [STEADY_BELOW, NOISY_ABOVE], [1, 0]))


def _downside(values: Deltas) -> float:
    deviations = values - values.mean()
    squares = float((deviations**2).sum())
    drop = -float((deviations**3).sum()) / squares if squares else 0
    return float(np.interp(drop, [CHANCE_DOWNSIDE * min(1, FADES_AFTER / len(values)), 1], [0, 1]))


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Of two independent estimates, with Welch's degrees of freedom."""
    variance = one.variance + other.variance
    degrees = variance**2 / sum(side.variance**2 / side.degrees for side in (one, other))
    return Estimate(one.mean - other.mean, variance, degrees, min(one.observations, other.observations), 0)
