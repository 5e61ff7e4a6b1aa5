"""The test of a lift against its threshold.

Each arm gets one imaginary trial, the worst for the skill, which moves its mean and widens its error. That covers
steady scores, tiny suites, and crashes that have not been seen yet. The upper bound imagines the best trial instead.
"""

import math
from dataclasses import dataclass
from typing import Literal

from scipy.special import ndtri

from aces_ci.gate.checkpoints import Checkpoints
from aces_ci.gate.intervals import case_differences
from aces_ci.gate.scores import Average, Comparison, Table, average
from aces_ci.results.report import Interval, Scope

LiftVerdict = Literal["pass", "fail", "continue", "inconclusive", "error"]

# Standard errors. By simulation they hold false passes under 5%, over all the looks of a run.
ERRORS = 2.15
ERRORS_FOR_ONE_LOOK = 1.9
ERRORS_PER_LOG_ATTEMPT = 0.4
"""Each blocked attempt raises the bar, so that trying again and again is no way to pass."""
WITHIN_REACH = 0.25
"""The chance of a verdict at the last look, below which a run stops."""
TYPICAL_NOISE = 0.2
"""The standard deviation of a pair's difference, for forecasts."""


@dataclass(frozen=True)
class LiftTest:
    verdict: LiftVerdict
    mean: float
    low: float
    high: float

    @property
    def interval(self) -> Interval:
        return Interval(mean=self.mean, low=self.low, high=self.high)


@dataclass(frozen=True)
class Contribution:
    """What one arm adds to the lift."""

    mean: float
    worst: float
    best: float
    noise: float
    """The variance of one trial."""
    trials: float

    @classmethod
    def of(cls, found: Average, mean: float, worst: float, best: float) -> "Contribution":
        return cls(mean, worst, best, found.squares / max(found.degrees, 1), found.trials)


@dataclass(frozen=True)
class LiftEstimate:
    arms: tuple[Contribution, Contribution]
    more_rounds_help: bool = True
    """False where the unit is the case, so that only more cases would narrow the interval."""

    @classmethod
    def from_arms(cls, own: Table, baseline: Table) -> "LiftEstimate":
        with_skill, without = average(own), average(baseline)
        return cls((Contribution.of(with_skill, with_skill.mean, 0, 1), Contribution.of(without, -without.mean, -1, 0)))

    @classmethod
    def from_differences(cls, differences: Table, more_rounds_help: bool = True) -> "LiftEstimate":
        """Assumes the arms that widen the interval most, since their own scores are not known: one is perfect."""
        found = average(differences)
        with_skill = min(1, 1 + found.mean)
        without = Contribution(found.mean - with_skill, -1, 0, 0, found.trials)
        return cls((Contribution.of(found, with_skill, 0, 1), without), more_rounds_help)

    @classmethod
    def of(cls, comparison: Comparison, scope: Scope) -> "LiftEstimate":
        if scope == "cases":
            return cls.from_differences(case_differences(comparison), more_rounds_help=False)
        return cls.from_arms(*comparison.tables)

    @property
    def mean(self) -> float:
        return sum(arm.mean for arm in self.arms)

    def towards(self, extreme: Literal["worst", "best"], growth: float = 1) -> tuple[float, float]:
        """Gives the mean and its standard error with the imaginary trials, as if with `growth` times the evidence."""
        mean, variance = self.mean, 0.0
        for arm in self.arms:
            imaginary = arm.worst if extreme == "worst" else arm.best
            trials = arm.trials * growth
            shift = (imaginary - arm.mean) / (trials + 1)
            mean += shift
            variance += arm.noise / trials + shift**2
        return mean, math.sqrt(variance)

    def interval(self, errors: float, growth: float = 1) -> Interval:
        worst, worst_error = self.towards("worst", growth)
        best, best_error = self.towards("best", growth)
        low, high = worst - errors * worst_error, best + errors * best_error
        return Interval(mean=self.mean, low=max(-1, low), high=min(1, high))


@dataclass(frozen=True)
class LiftRule:
    threshold: float
    checkpoints: Checkpoints
    attempt: int = 1
    failure_matters: bool = False
    """True where `inconclusive` does not block, so that a run must go on while it could still fail."""

    @property
    def errors(self) -> float:
        usual = ERRORS_FOR_ONE_LOOK if len(self.checkpoints.rounds) == 1 else ERRORS
        return usual + ERRORS_PER_LOG_ATTEMPT * math.log(self.attempt)

    def test(self, lift: LiftEstimate, rounds: int) -> LiftTest:
        interval = lift.interval(self.errors)
        return LiftTest(self._verdict(lift, interval, rounds), interval.mean, interval.low, interval.high)

    def _verdict(self, lift: LiftEstimate, interval: Interval, rounds: int) -> LiftVerdict:
        if rounds < self.checkpoints.first:
            return "continue"
        if interval.low > self.threshold:
            return "pass"
        if interval.high < self.threshold:
            return "fail"
        if rounds < self.checkpoints.last and self._within_reach(lift, rounds):
            return "continue"
        return "inconclusive"

    def _within_reach(self, lift: LiftEstimate, rounds: int) -> bool:
        """Says whether the last look could well give a verdict that matters, if the means hold."""
        growth = self.checkpoints.last / rounds
        at_last = lift.interval(self.errors, growth if lift.more_rounds_help else 1)
        _, error = lift.towards("worst")
        drift = error * math.sqrt(1 - 1 / growth)
        lead = at_last.low - self.threshold
        if self.failure_matters:
            lead = max(lead, self.threshold - at_last.high)
        return lead >= float(ndtri(WITHIN_REACH)) * drift

    def smallest_lift(self, trials: int) -> float | None:
        """Finds the least lift that would pass with this many trials an arm and typical noise, if any would."""
        for hundredths in range(-100, 101):
            half = Contribution(hundredths / 200, -0.5, 0.5, TYPICAL_NOISE**2 / 2, trials)
            if LiftEstimate((half, half)).interval(self.errors).low > self.threshold:
                return hundredths / 100
        return None
