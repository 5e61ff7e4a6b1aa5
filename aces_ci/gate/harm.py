"""Whether the skill's arm does worse than another: the previous version, or the baseline on negative controls."""

from dataclasses import dataclass
from typing import Literal

from aces_ci.gate.checkpoints import Checkpoints
from aces_ci.gate.intervals import difference
from aces_ci.gate.scores import Comparison
from aces_ci.results.report import Interval

# One-sided, at each look.
RISK = 0.005
CLEARING_RISK = 0.02
SUSPICION_RISK = 0.07
SERIOUS_DROP = 0.15
DROP_TOLERATED_IN_AN_EDIT = 0.02
DROP_TOLERATED_ON_CONTROLS = 0.05
FEWEST_PAIRS_TO_CONVICT = 4
"""Three losses in a row are too common with pass/fail scores."""
FEWEST_PAIRS_TO_CLEAR = 12
"""Fewer could all miss a crash that comes one time in three."""

HarmVerdict = Literal["worse", "maybe_worse", "no_worse", "continue"]


@dataclass(frozen=True)
class HarmTest:
    verdict: HarmVerdict
    interval: Interval
    suspicious: bool
    """The drop is unlikely to be chance, though not certain."""


def judge_edit(change: Comparison, checkpoints: Checkpoints, attempt: int = 1) -> HarmTest:
    """Compares an edit with the previous version. It is cleared early once a serious drop is excluded."""
    found = difference(change)
    interval, suspicious = found.interval(RISK), found.interval(SUSPICION_RISK).high < 0
    serious_drop_excluded = found.interval(CLEARING_RISK / attempt).low > -SERIOUS_DROP
    verdict: HarmVerdict = "continue"
    if _convicted(change, checkpoints, interval, DROP_TOLERATED_IN_AN_EDIT):
        verdict = "worse"
    elif change.rounds >= checkpoints.last:
        verdict = "maybe_worse" if found.mean <= -SERIOUS_DROP else "no_worse"
    elif _has_pairs(change, checkpoints, FEWEST_PAIRS_TO_CLEAR) and serious_drop_excluded and not suspicious:
        verdict = "no_worse"
    return HarmTest(verdict, interval, suspicious)


def judge_controls(controls: Comparison, checkpoints: Checkpoints) -> HarmTest:
    """Compares the skill with the baseline on negative controls. Only signs of harm hold a run up."""
    found = difference(controls)
    interval = found.interval(RISK)
    suspicious = found.interval(SUSPICION_RISK).high < -DROP_TOLERATED_ON_CONTROLS
    verdict: HarmVerdict = "no_worse"
    if _convicted(controls, checkpoints, interval, DROP_TOLERATED_ON_CONTROLS):
        verdict = "worse"
    elif controls.rounds < checkpoints.first or (suspicious and controls.rounds < checkpoints.last):
        verdict = "continue"
    return HarmTest(verdict, interval, suspicious)


def _convicted(comparison: Comparison, checkpoints: Checkpoints, interval: Interval, tolerated: float) -> bool:
    return interval.high < -tolerated and _has_pairs(comparison, checkpoints, FEWEST_PAIRS_TO_CONVICT)


def _has_pairs(comparison: Comparison, checkpoints: Checkpoints, fewest: int) -> bool:
    if comparison.rounds >= checkpoints.last:
        return True
    pairs = int((comparison.own.scored & comparison.other.scored).sum())
    return comparison.rounds >= checkpoints.first and pairs >= fewest
