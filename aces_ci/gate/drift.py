"""Whether scores and lift have moved between two runs of the same cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from aces_ci.gate.intervals import Deltas, Estimate, case_means, difference, estimate
from aces_ci.record import Record
from aces_ci.results.report import Interval

Status = Literal["regressed", "no_longer_needed", "lift_shrank", "improved", "lift_grew", "no_clear_change"]

FALSE_ALARM_RATE = 0.05
"""The chance that any skill is flagged when none has changed."""
# Runs that stop as soon as they are decided vary more than a t test assumes, most of all in tiny suites.
NOMINAL_RATE = FALSE_ALARM_RATE / 2
ALPHA = 0.025


class Sample(NamedTuple):
    """One run's scores, cases by rounds. A lost pair is NaN in both arms."""

    with_skill: Deltas
    baseline: Deltas

    @property
    def tables(self) -> tuple[Deltas, Deltas, Deltas]:
        return self.with_skill, self.baseline, self.with_skill - self.baseline


class Levels(Record):
    """With 95% intervals."""

    with_skill: Interval
    baseline: Interval
    lift: Interval


class Drift(NamedTuple):
    status: Status
    change: Levels


def levels(sample: Sample) -> Levels:
    return _levels([estimate(table) for table in sample.tables], lowest=0)


def drifts(runs: Sequence[tuple[Sample, Sample, float]]) -> list[Drift]:
    """For each (before, after, threshold), judged together: the more are compared, the more evidence each needs."""
    changes = [[_change(*tables) for tables in zip(old.tables, new.tables, strict=True)] for old, new, _ in runs]
    tested = [each for with_skill, _, lift in changes for each in (with_skill, lift)]
    moved = _holm([_p_value(each) for each in tested])
    directions = [int(np.sign(each.mean)) * clear for each, clear in zip(tested, moved, strict=True)]
    found = []
    for (_, after, threshold), estimates, score, lift in zip(
        runs, changes, directions[::2], directions[1::2], strict=True
    ):
        change = _levels(estimates, lowest=-1)
        caught_up = change.baseline.low > 0 and levels(after).lift.mean <= threshold
        found.append(Drift(_status(score, lift, caught_up), change))
    return found


def _status(score: int, lift: int, caught_up: bool) -> Status:
    if score < 0:
        return "regressed"
    if lift < 0:
        return "no_longer_needed" if caught_up else "lift_shrank"
    return "improved" if score > 0 else "lift_grew" if lift > 0 else "no_clear_change"


def _change(before: Deltas, after: Deltas) -> Estimate:
    fewest, most = sorted((before.shape[1], after.shape[1]))
    if fewest == 1:
        # One round says nothing about run-to-run noise, but the spread of the cases' changes includes it.
        return estimate((case_means(after) - case_means(before))[:, None], "cases")
    change = difference(estimate(after), estimate(before))
    # The gate stops a run early when it happens to look steady, so neither run is trusted to be steadier than both.
    both = np.vstack(
        [np.pad(run, ((0, 0), (0, most - run.shape[1])), constant_values=np.nan) for run in (before, after)]
    )
    return replace(change, variance=max(change.variance, 4 * estimate(both).variance))


def _p_value(change: Estimate) -> float:
    return float(2 * stdtr(change.degrees, -abs(change.mean) / change.variance**0.5)) if change.degrees else 1


def _holm(p_values: list[float]) -> list[bool]:
    clear = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > NOMINAL_RATE / (len(p_values) - rank):
            break
        clear[index] = True
    return clear


def _levels(estimates: list[Estimate], lowest: int) -> Levels:
    """Scores lie between `lowest` and 1, and a lift is the difference of two."""
    with_skill, baseline, lift = estimates
    return Levels(
        with_skill=_interval(with_skill, lowest, 1),
        baseline=_interval(baseline, lowest, 1),
        lift=_interval(lift, lowest - 1, 1 - lowest),
    )


def _interval(found: Estimate, lowest: float, highest: float) -> Interval:
    margin = float(stdtrit(found.degrees, 1 - ALPHA)) * found.variance**0.5 if found.degrees else np.inf
    return Interval(mean=found.mean, low=max(lowest, found.mean - margin), high=min(highest, found.mean + margin))
