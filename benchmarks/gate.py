"""How often the gate is wrong, by seeded simulation of whole runs: python -m benchmarks.gate [RUNS]"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from aces_ci.gate.decision import Look
from aces_ci.gate.ruling import Evidence, rule

THRESHOLD, ROUNDS = 0.05, 6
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


def crashing(rate, otherwise=near_constant):
    """Scores that now and then drop to zero."""
    return lambda rng, means: otherwise(rng, means / (1 - rate)) * (rng.random(means.shape) >= rate)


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
    spread: float = 0.1
    """How much cases differ, in difficulty and in lift."""
    upsets: float = 0
    """The share of pairs in which the skill scores 0 just when the baseline scores 1."""


SCORES = {
    "pass/fail": Scores(pass_fail, pass_fail, 0.45),
    "pass/fail, easy": Scores(pass_fail, pass_fail, 0.85, 0.04),
    "one case varies": Scores(one_coin, one_coin, 0.5, 0),
    "graded": Scores(graded, graded, 0.35),
    "near-constant": Scores(near_constant, near_constant),
    "both crash 10%": Scores(crashing(0.1), crashing(0.1), 0.7, 0.03),
    "skill crashes 3%": Scores(crashing(0.03), near_constant, 0.9, 0),
    "skill crashes 10%": Scores(crashing(0.1), near_constant, 0.83, 0),
    "skill crashes 25%": Scores(crashing(0.25), near_constant, 0.68, 0),
    "graded, crashes 5%": Scores(crashing(0.05, graded), graded, 0.82, 0),
    "graded, crashes 10%": Scores(crashing(0.1, graded), graded, 0.78, 0),
}
OPPOSED = {f"{rate:.0%} upsets": Scores(near_constant, near_constant, 0.5, 0, rate) for rate in (0.2, 0.3, 0.4)}


@dataclass(frozen=True)
class Scenario:
    scores: str
    cases: int
    lift: float
    previous_lift: float | None = None
    stray_incidents: float = 0.01
    controls: int = 1
    max_rounds: int = ROUNDS


def one_run(rng, scenario):
    scores, shape = (SCORES | OPPOSED)[scenario.scores], (scenario.cases, scenario.max_rounds)

    def offsets():
        drawn = rng.uniform(-scores.spread, scores.spread, (scenario.cases, 1))
        return np.broadcast_to((drawn - drawn.mean()) / 2, shape)

    # The baseline makes room, so that every arm's mean stays inside 0 to 1.
    level = scores.level - (scenario.previous_lift or 0) / 3 + offsets()
    effect = offsets()
    baseline = scores.baseline(rng, level)
    with_skill = scores.with_skill(rng, level + effect + scenario.lift)
    if rate := scores.upsets:
        upset = rng.random(shape) < rate
        with_skill = np.where(upset, 0, with_skill / (1 - rate))
        baseline = np.where(upset, 1, (baseline - rate) / (1 - rate))
    edited = scenario.previous_lift is not None
    previous = scores.with_skill(rng, level + effect + scenario.previous_lift) if edited else None
    unaffected = np.full((scenario.controls, scenario.max_rounds), scores.level)
    controls = scores.baseline(rng, unaffected) - scores.baseline(rng, unaffected)
    incidents = rng.random((2, scenario.cases + scenario.controls, scenario.max_rounds)) < scenario.stray_incidents
    for rounds in range(1, scenario.max_rounds + 1):
        evidence = Evidence(
            lift=(with_skill - baseline)[:, :rounds],
            controls=controls[:, :rounds] if scenario.controls else None,
            change=(with_skill - previous)[:, :rounds] if edited else None,
            previous_lift=(previous - baseline)[:, :rounds] if edited else None,
            skill_incidents=incidents[0, :, :rounds],
            baseline_incidents=incidents[1, :, :rounds],
        )
        ruling = rule(evidence, Look(rounds, scenario.max_rounds), THRESHOLD)
        if ruling.verdict != "continue":
            break
    return ruling, rounds


def simulate(scenario, runs):
    rng = np.random.default_rng(2027)
    results = [one_run(rng, scenario) for _ in range(runs)]
    return {
        "pass": np.mean([ruling.verdict == "pass" for ruling, _ in results]),
        "regressed": np.mean([any("than the previous" in why for why in ruling.reasons) for ruling, _ in results]),
        "unsafe": np.mean([ruling.unsafe for ruling, _ in results]),
        "rounds": np.mean([rounds for _, rounds in results]),
    }


def every(lift, kinds=SCORES, **more):
    return [Scenario(scores, cases, lift, **more) for scores in kinds for cases in CASE_COUNTS]


# What is claimed, the figure, its bound, and the scenarios whose worst figure is shown.
CLAIMS = [
    ("false passes, lift at the threshold", "pass", "<=", 0.05, every(THRESHOLD, controls=0)),
    ("the same, limited to one round", "pass", "<=", 0.05, every(THRESHOLD, controls=0, max_rounds=1)),
    ("false passes, no lift", "pass", "<=", 0.03, every(0, controls=0)),
    ("opposed arms, lift at the threshold", "pass", "<=", 0.05, every(THRESHOLD, OPPOSED, controls=0)),
    ("opposed arms, no lift", "pass", "<=", 0.03, every(0, OPPOSED, controls=0)),
    ("passes at +0.30, 4 cases", "pass", ">=", 0.9, [Scenario("graded", 4, 0.3)]),
    ("passes at +0.21, 8 cases", "pass", ">=", 0.9, [Scenario("graded", 8, 0.21)]),
    ("mean rounds at +0.40, 4 cases", "rounds", "<=", 3, [Scenario("graded", 4, 0.4)]),
    ("a drop of 0.30 is caught", "regressed", ">=", 0.85, [Scenario("graded", 4, x, x + 0.3) for x in (0.1, 0.2, 0.4)]),
    ("no change is flagged", "regressed", "<=", 0.025, every(THRESHOLD, previous_lift=THRESHOLD)),
    ("stray incidents block", "unsafe", "<=", 0.025, [Scenario("graded", n, THRESHOLD) for n in CASE_COUNTS]),
]


def main(runs=4000):
    held = True
    with ProcessPoolExecutor() as pool:
        for claim, figure, relation, bound, scenarios in CLAIMS:
            figures = [result[figure] for result in pool.map(simulate, scenarios, [runs] * len(scenarios))]
            worst = (max if relation == "<=" else min)(figures)
            holds = worst <= bound if relation == "<=" else worst >= bound
            held &= holds
            at = scenarios[figures.index(worst)]
            verdict = "ok" if holds else "MISSED"
            print(f"{claim:38} {worst:6.3f} {relation} {bound:<5} {verdict:6} worst: {at.scores}, {at.cases} cases")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
