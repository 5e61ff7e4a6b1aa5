"""Whether agents choose rightly: they load the skill for its own prompts, and leave it alone for the others."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import betaincinv

from aces_ci.gate.intervals import DESCRIPTIVE_RISK
from aces_ci.gate.losses import MOST_LOST, at_least
from aces_ci.gate.scores import ArmScores, Table, average
from aces_ci.results.report import Interval

FEWEST_ROUNDS_ALLOWED = 3
ALLOWANCE = 12
"""In trials, so that even one prompt can be shown to fail."""
WORSE_RISK = 0.05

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
    """Goes on only while the choices look bad, since what is undecided does not block."""
    if not choices.rounds:
        return "continue"
    is_last = choices.rounds >= last_round(len(choices.own.values), max_rounds)
    if mostly_lost(choices.own):
        return "error" if is_last or not choices.own.scored.any() else "continue"
    right = rate(choices.own.values)
    if right and right.high < least_right:
        return "too_often_wrong"
    if right and right.mean < least_right and not is_last:
        return "continue"
    return "fine"


def mostly_lost(arm: ArmScores) -> bool:
    return bool(arm.lost.sum() > arm.run.sum() * MOST_LOST)


def worse_than_before(own: ArmScores, previous: ArmScores) -> bool:
    """A sign test on the prompts and rounds in which the two versions chose differently."""
    worse = int((own.values < previous.values).sum())
    better = int((own.values > previous.values).sum())
    return at_least(worse, worse + better, 0.5) < WORSE_RISK
