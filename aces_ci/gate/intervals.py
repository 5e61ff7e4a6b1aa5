"""Plain t intervals, for every comparison but the lift's test against its threshold."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from aces_ci.gate.scores import Comparison, Table, average, has_repeats
from aces_ci.results.report import Interval

IMAGINARY_DEVIATION = 0.21
"""One such deviation is added to each arm's noise, so that identical attempts never claim certainty."""
IMAGINARY_CASE_DEVIATION = 0.5
DESCRIPTIVE_RISK = 0.025
"""On each side, for a 95% interval."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float
    """Of the mean."""
    degrees: float

    def interval(self, risk: float = DESCRIPTIVE_RISK, lowest: float = -1, highest: float = 1) -> Interval:
        """Gives the interval that leaves `risk` on each side, within the values that the mean can take."""
        margin = float(stdtrit(self.degrees, 1 - risk)) * math.sqrt(self.variance)
        return Interval(mean=self.mean, low=max(lowest, self.mean - margin), high=min(highest, self.mean + margin))

    def minus(self, other: "Estimate") -> "Estimate":
        """Subtracts an independent estimate, with Welch's degrees of freedom."""
        variance = self.variance + other.variance
        degrees = variance**2 / (self.variance**2 / self.degrees + other.variance**2 / other.degrees)
        return Estimate(self.mean - other.mean, variance, degrees)


def estimate(table: Table, imaginary_deviation: float = IMAGINARY_DEVIATION) -> Estimate:
    """Estimates one arm's mean on this suite."""
    found = average(table)
    noise = (found.squares + imaginary_deviation**2) / (found.degrees + 1)
    return Estimate(found.mean, noise / found.trials, found.degrees + 1)


def difference(comparison: Comparison) -> Estimate:
    """Estimates how far the skill's arm is above the other. It needs a measured case."""
    own, other = comparison.tables
    if has_repeats(own) or has_repeats(other):
        return estimate(own).minus(estimate(other))
    return estimate(case_differences(comparison))  # pairing takes out how hard each case is


def across_cases(comparison: Comparison) -> Interval | None:
    """Gives the paper's interval, from one value for each case. It needs two cases."""
    differences = case_differences(comparison)
    if len(differences) < 2:
        return None
    found = average(differences)
    spread = (found.squares + IMAGINARY_CASE_DEVIATION**2) / found.degrees
    return Estimate(found.mean, spread / found.trials, found.degrees).interval()


def case_differences(comparison: Comparison) -> Table:
    """Makes a table with one column: each case's mean difference."""
    return np.array(list(comparison.by_case.values()))[:, None]
