"""Whether scores and lift have moved between two runs of the same cases."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtr

from aces_ci.gate.intervals import DESCRIPTIVE_RISK, Estimate, estimate
from aces_ci.gate.scores import Table, average, case_means, has_repeats
from aces_ci.record import Record
from aces_ci.results.report import Interval

Status = Literal[
    "regressed", "no_longer_needed", "lift_shrank", "improved", "lift_grew", "model_improved", "no_clear_change"
]

FALSE_ALARM_RATE = 0.05
"""The chance that any skill is flagged when none has changed."""
# Runs that stop as soon as they are decided vary more than a t test assumes, most of all in tiny suites.
NOMINAL_RATE = FALSE_ALARM_RATE / 2
IMAGINARY_DEVIATION = 0.5


class Sample(NamedTuple):
    """One run's scores in each arm, cases by rounds. Every case has a score in both."""

    with_skill: Table
    baseline: Table


class Levels(Record):
    """With 95% intervals."""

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

    def levels(self, lowest: float) -> Levels:
        """Gives the intervals. Scores lie between `lowest` and 1, and a lift is the difference of two."""
        return Levels(
            with_skill=_interval(self.with_skill, lowest, 1),
            baseline=_interval(self.baseline, lowest, 1),
            lift=_interval(self.lift, lowest - 1, 1 - lowest),
        )


def levels(sample: Sample) -> Levels:
    return Estimates(estimate(sample.with_skill), estimate(sample.baseline)).levels(lowest=0)


def drifts(runs: Sequence[tuple[Sample, Sample, float]]) -> list[Drift]:
    """Judges each (before, after, threshold). The more are compared, the more evidence each needs."""
    changes = [
        Estimates(_change(before.with_skill, after.with_skill), _change(before.baseline, after.baseline))
        for before, after, _ in runs
    ]
    directions = _clear_directions([each for change in changes for each in (change.with_skill, change.lift)])
    found = []
    for index, (_, after, threshold) in enumerate(runs):
        change = changes[index].levels(lowest=-1)
        score, lift = directions[2 * index : 2 * index + 2]
        still_needed = levels(after).lift.mean > threshold
        found.append(Drift(_status(score, lift, change, still_needed), change))
    return found


def _status(score: int, lift: int, change: Levels, still_needed: bool) -> Status:
    """Names the change, from the clear directions of the with-skill score and of the lift."""
    if score < 0:
        return "regressed"
    if lift < 0:
        caught_up = change.baseline.low > 0 and not still_needed
        return "no_longer_needed" if caught_up else "lift_shrank"
    if lift > 0:
        return "improved" if score > 0 else "lift_grew"
    if score > 0:
        return "improved" if change.lift.mean > change.baseline.mean else "model_improved"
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


def _clear_directions(changes: list[Estimate]) -> list[int]:
    """Gives 1 or -1 for each change that is clear by Holm's method, and 0 for the others."""
    p_values = [float(2 * stdtr(each.degrees, -abs(each.mean) / each.variance**0.5)) for each in changes]
    directions = [0] * len(changes)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > NOMINAL_RATE / (len(changes) - rank):
            break
        directions[index] = int(np.sign(changes[index].mean))
    return directions


def _interval(found: Estimate, lowest: float, highest: float) -> Interval:
    margin = found.margin(DESCRIPTIVE_RISK)
    return Interval(mean=found.mean, low=max(lowest, found.mean - margin), high=min(highest, found.mean + margin))
