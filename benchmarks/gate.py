"""How often the gate passes a lift that only equals the threshold: python -m benchmarks.gate [RUNS] [CASES.jsonl]

Seeded simulation of whole runs, with independent arms. With a file of real scores, suites are also drawn from those.
"""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from aces_ci import decide
from aces_ci.gate.checkpoints import Checkpoints
from aces_ci.gate.lift import LiftEstimate, LiftRule
from benchmarks.replay import read_sources, true_lift

THRESHOLD, BOUND = 0.05, 0.05
ARM_NOISE = 0.3 / 2**0.5
CASE_COUNTS = (1, 2, 3, 4, 8, 20)


def graded(rng, means):
    """Beta scores. Paired differences have a standard deviation of 0.3."""
    size = np.maximum(0.1, means * (1 - means) / ARM_NOISE**2 - 1)
    return rng.beta(means * size, (1 - means) * size)


def pass_fail(rng, means):
    return (rng.random(means.shape) < means).astype(float)


def near_constant(rng, means):
    return means + rng.normal(0, 0.01, means.shape)


def crashing(rate, otherwise, rng, means):
    """Scores that now and then drop to zero."""
    return otherwise(rng, means / (1 - rate)) * (rng.random(means.shape) >= rate)


def jumping(rate, rng, means):
    """Scores that now and then jump to one."""
    return 1 - crashing(rate, near_constant, rng, 1 - means)


def one_coin(rng, means):
    """Only the first case varies. The others are always solved, in both arms."""
    scores = np.ones(means.shape)
    scores[:1] = rng.random(means.shape[1]) < 0.5 + (means - 0.5).sum(axis=0)
    return scores


@dataclass(frozen=True)
class Scores:
    with_skill: object
    baseline: object
    level: float = 0.4
    """The baseline's mean."""
    spread: float = 0
    """How much cases differ, in difficulty and in lift."""


def crashes(rate, otherwise=near_constant):
    return partial(crashing, rate, otherwise)


SCORES = {
    "pass/fail": Scores(pass_fail, pass_fail, 0.45, 0.1),
    "pass/fail, easy": Scores(pass_fail, pass_fail, 0.85, 0.04),
    "one case varies": Scores(one_coin, one_coin, 0.5),
    "graded": Scores(graded, graded, 0.35, 0.1),
    "near-constant": Scores(near_constant, near_constant, 0.4, 0.1),
    "both crash 10%": Scores(crashes(0.1), crashes(0.1), 0.7, 0.03),
    "graded, crashes 5%": Scores(crashes(0.05, graded), graded, 0.82),
    "graded, crashes 10%": Scores(crashes(0.1, graded), graded, 0.78),
    **{f"skill crashes {r:.0%}": Scores(crashes(r), near_constant, 0.93 - r) for r in (0.03, 0.05, 0.1, 0.25, 0.35)},
    **{f"baseline jumps {r:.0%}": Scores(near_constant, partial(jumping, r), 0.03 + r) for r in (0.1, 0.2)},
}


def draw(rng, scores, cases, rounds):
    def offsets():
        drawn = rng.uniform(-scores.spread, scores.spread, (cases, 1))
        return np.broadcast_to((drawn - drawn.mean()) / 2, (cases, rounds))

    level = scores.level + offsets()
    return scores.with_skill(rng, level + offsets() + THRESHOLD).clip(0, 1), scores.baseline(rng, level).clip(0, 1)


def gate_passes(with_skill, baseline, threshold=THRESHOLD):
    rule = LiftRule(threshold, Checkpoints.plan(*with_skill.shape))
    for rounds in rule.checkpoints.rounds:
        verdict = rule.test(LiftEstimate.from_arms(with_skill[:, :rounds], baseline[:, :rounds]), rounds).verdict
        if verdict != "continue":
            break
    return verdict == "pass"


def decide_passes(with_skill, baseline):
    deltas = with_skill - baseline
    for rounds in Checkpoints.plan(*deltas.shape).rounds:
        if (verdict := decide(deltas[:, :rounds], max_rounds=deltas.shape[1]).verdict) != "continue":
            break
    return verdict == "pass"


# The rule, and its last round if that is not the allowance.
WAYS = {
    "The gate, at its defaults": (gate_passes, None),
    "With `max-rounds: 2`": (gate_passes, 2),
    "`decide` on one table, at its defaults": (decide_passes, 6),
    "`decide` on one round": (decide_passes, 1),
}


def false_passes(way, runs, scores, cases):
    passes, max_rounds = WAYS[way]
    rng, rounds = np.random.default_rng(2027), Checkpoints.plan(cases, max_rounds).last
    return np.mean([passes(*draw(rng, SCORES[scores], cases, rounds)) for _ in range(runs)])


def false_passes_on_real_scores(sources, runs, cases):
    """Sets the threshold to each suite's own true lift."""
    rng, rounds, passed = random.Random(2027), Checkpoints.plan(cases, None).last, 0
    for number in range(runs):
        suite = rng.sample(sources[number % len(sources)], cases)
        arms = (np.array([rng.choices(case[arm], k=rounds) for case in suite]) for arm in ("with", "without"))
        passed += gate_passes(*arms, threshold=true_lift(suite))
    return passed / runs


def main(runs=4000, file=None):
    scenarios = [(scores, cases) for scores in SCORES for cases in CASE_COUNTS]
    worst = {}
    with ProcessPoolExecutor() as pool:
        for way in WAYS:
            rates = pool.map(partial(false_passes, way, int(runs)), *zip(*scenarios, strict=True))
            worst[way] = max(zip(rates, scenarios, strict=True))
        if file:
            rates = pool.map(partial(false_passes_on_real_scores, read_sources(file), int(runs)), CASE_COUNTS)
            worst["Real scores"] = max(zip(rates, (("real", cases) for cases in CASE_COUNTS), strict=True))
    for way, (rate, (scores, cases)) in worst.items():
        print(f"{way:40} {rate:5.1%} {'ok' if rate <= BOUND else 'MISSED':6} worst: {scores}, {cases} cases")
    return int(any(rate > BOUND for rate, _ in worst.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
