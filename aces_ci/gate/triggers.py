"""Whether agents choose rightly: they load the skill for its own prompts, and leave it alone for the others."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import betaincinv

from aces_ci.gate.intervals import DESCRIPTIVE_RISK
from aces_ci.gate.losses import MOST_LOST, TRIES_FOR_A_CASE, at_least
from aces_ci.gate.scores import ArmScores, Table, average
from aces_ci.results.report import Interval

FEWEST_ROUNDS_ALLOWED = 3
ALLOWANCE = 12
"""In trials, so that even one prompt can be shown to fail."""
WORSE_RISK = 0.02
"""At each round, so that few harmless edits are blocked over all of them."""

TriggerVerdict = Literal["fine", "too_often_wrong", "continue", "error"]


@dataclass(frozen=True)
class Choices:
    """Scores for one kind of labelled prompt: 1 where the agent chose rightly. NaN where its log cannot tell."""

    own: ArmScores
    rounds: int
    previous: ArmScores | None = None
    """None where agents cannot tell the versions apart, or there is only one."""
    previous_rounds: int = 0


def last_round(prompts: int, max_rounds: int | None) -> int:
    allowed = max(FEWEST_ROUNDS_ALLOWED, math.ceil(ALLOWANCE / prompts))
    return min(allowed, max_rounds or allowed)


def rate(table: Table) -> Interval | None:
    """Gives the share of ones with a 95% Clopper-Pearson interval, or None for a table with no score."""
    known = table[np.isfinite(table).any(axis=1)]
    if not len(known):
        return None
    found = average(known)
    ones, zeros = found.mean * found.trials, (1 - found.mean) * found.trials
    low = float(betaincinv(ones, zeros + 1, DESCRIPTIVE_RISK)) if ones else 0
    high = float(betaincinv(ones + 1, zeros, 1 - DESCRIPTIVE_RISK)) if zeros else 1
    return Interval(mean=found.mean, low=low, high=high)


def judge_choices(choices: Choices, least_right: float, max_rounds: int | None) -> TriggerVerdict:
    """Judges one version's choices. It goes on only while they look bad, since what is undecided does not block."""
    if not choices.rounds:
        return "continue"
    is_last = _is_last(choices, max_rounds)
    if _too_many_lost(choices.own):
        return _after_losses(choices.own, is_last)
    right = rate(choices.own.values)
    if right and right.high < least_right:
        return "too_often_wrong"
    if right and right.mean < least_right and not is_last:
        return "continue"
    return "fine"


def judge_edited_choices(choices: Choices, max_rounds: int | None) -> TriggerVerdict:
    """Judges an edit whose choices are too often wrong. They are excused unless they are worse than before."""
    if choices.previous is None:
        return "fine"
    if choices.previous_rounds < choices.rounds:
        return "continue"
    is_last = _is_last(choices, max_rounds)
    if _too_many_lost(choices.previous):
        return _after_losses(choices.previous, is_last)
    return _sign_test(choices.own.values, choices.previous.values, is_last)


def _sign_test(own: Table, previous: Table, is_last: bool) -> TriggerVerdict:
    """Compares two versions on the prompts and rounds in which they chose differently."""
    worse, better = int((own < previous).sum()), int((own > previous).sum())
    if worse <= better:
        return "fine"
    if at_least(worse, worse + better, 0.5) < WORSE_RISK:
        return "too_often_wrong"
    if not is_last:
        return "continue"
    # A run that is cut short can be too small for the test, but a version that never erred is no excuse.
    return "fine" if (previous == 0).any() else "too_often_wrong"


def _is_last(choices: Choices, max_rounds: int | None) -> bool:
    return choices.rounds >= last_round(len(choices.own.values), max_rounds)


def _too_many_lost(arm: ArmScores) -> bool:
    return bool(arm.lost.sum() > arm.run.sum() * MOST_LOST)


def _after_losses(arm: ArmScores, is_last: bool) -> TriggerVerdict:
    """Goes on while later rounds could make up for the losses."""
    is_hopeless = not arm.scored.any() and arm.lost.sum() >= TRIES_FOR_A_CASE
    return "error" if is_last or is_hopeless else "continue"
