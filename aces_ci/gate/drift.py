"""Whether scores and lift have moved between two runs of the same cases."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from aces_ci.gate.intervals import DESCRIPTIVE_RISK, Estimate, estimate
from aces_ci.gate.scores import Table, average, case_means, has_repeats
from aces_ci.record import Record
from aces_ci.results.report import Interval

Status = Literal[
    "regressed",
    "no_longer_needed",
    "lift_shrank",
    "improved",
    "lift_grew",
    "model_improved",
    "score_rose",
    "baseline_fell",
    "no_clear_change",
]

FALSE_ALARM_RATE = 0.05
"""The chance that any skill is flagged when none has changed."""
IMAGINARY_DEVIATION = 0.5


class Sample(NamedTuple):
    """One run's scores in each arm, cases by rounds. Every case has a score in both."""

    with_skill: Table
    baseline: Table


class Levels(Record):
    """A run's levels have 95% intervals. Those of changes are wider, so that all in a comparison hold together."""

    with_skill: Interval
    baseline: Interval
    lift: Interval


class Drift(NamedTuple):
    status: Status
    change: Levels


class Estimates(NamedTuple):
    with_skill: Estimate
    baseline: Estimate

    @property
    def lift(self) -> Estimate:
        return self.with_skill.minus(self.baseline)

    def levels(self, lowest: float, risk: float) -> Levels:
        """Gives the intervals. Scores lie between `lowest` and 1, and a lift is the difference of two."""
        return Levels(
            with_skill=self.with_skill.interval(risk, lowest, 1),
            baseline=self.baseline.interval(risk, lowest, 1),
            lift=self.lift.interval(risk, lowest - 1, 1 - lowest),
        )


def levels(sample: Sample) -> Levels:
    return Estimates(estimate(sample.with_skill), estimate(sample.baseline)).levels(0, DESCRIPTIVE_RISK)


def drifts(runs: Sequence[tuple[Sample, Sample, float]]) -> list[Drift]:
    """Judges each (before, after, threshold). The more are compared, the wider their intervals (Bonferroni)."""
    bounds = 2 * len(Levels.model_fields) * len(runs)
    return [_drift(before, after, threshold, FALSE_ALARM_RATE / bounds) for before, after, threshold in runs]


def _drift(before: Sample, after: Sample, threshold: float, risk: float) -> Drift:
    estimates = Estimates(_change(before.with_skill, after.with_skill), _change(before.baseline, after.baseline))
    change = estimates.levels(-1, risk)
    still_needed = levels(after).lift.mean > threshold
    return Drift(_loss(change, still_needed) or _other_change(change), change)


def _loss(change: Levels, still_needed: bool) -> Status | None:
    """Names a fall in the score or the lift. Like every status, it is read off the intervals that are shown."""
    if change.with_skill.high < 0:
        return "regressed"
    if change.lift.high < 0:
        caught_up = change.baseline.low > 0 and not still_needed
        return "no_longer_needed" if caught_up else "lift_shrank"
    return None


def _other_change(change: Levels) -> Status:
    if change.lift.low > 0:
        return "improved" if change.with_skill.low > 0 else "lift_grew"
    if change.baseline.low > 0:
        return "model_improved"
    if change.with_skill.low > 0:
        return "score_rose"
    if change.baseline.high < 0:
        return "baseline_fell"
    return "no_clear_change"


def _change(before: Table, after: Table) -> Estimate:
    if not (has_repeats(before) and has_repeats(after)):
        # One round says nothing about run-to-run noise, but the spread of the cases' changes includes it.
        return estimate((case_means(after) - case_means(before))[:, None], IMAGINARY_DEVIATION)
    change = estimate(after, IMAGINARY_DEVIATION).minus(estimate(before, IMAGINARY_DEVIATION))
    # The gate stops a run early when it happens to look steady, so neither run is trusted to be steadier than both.
    runs = [average(before), average(after)]
    shared_noise = sum(run.squares for run in runs) / sum(run.degrees for run in runs)
    variance = max(change.variance, sum(shared_noise / run.trials for run in runs))
    return Estimate(change.mean, variance, change.degrees)
