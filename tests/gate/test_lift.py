import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from aces_ci.gate.checkpoints import Checkpoints
from aces_ci.gate.lift import Contribution, LiftEstimate, LiftRule, LiftTest
from aces_ci.results.report import Interval
from tests.gate.runs import compared

LOOKS = Checkpoints((2, 4, 8))


def lift_of(own, baseline, trials=4, baseline_trials=4):
    return LiftEstimate.from_arms(np.full((1, trials), own), np.full((1, baseline_trials), baseline))


@pytest.mark.parametrize(
    ("own", "baseline", "extreme", "moved"),
    [
        pytest.param(0.8, 1, "worst", -0.8 / 5, id="a 0 with the skill"),
        pytest.param(0, 0.3, "worst", -0.7 / 10, id="a 1 without it"),
        pytest.param(0.8, 0, "best", 0.2 / 5, id="a 1 with the skill"),
        pytest.param(1, 0.3, "best", 0.3 / 10, id="a 0 without it"),
    ],
)
class TestOneImaginaryTrial:
    """The other arm is already at the extreme, so it adds nothing. The arms have 4 and 9 trials."""

    def test_moves_the_mean(self, own, baseline, extreme, moved):
        mean, _ = lift_of(own, baseline, baseline_trials=9).towards(extreme)
        assert mean == approx(own - baseline + moved)

    def test_widens_the_error(self, own, baseline, extreme, moved):
        _, error = lift_of(own, baseline, baseline_trials=9).towards(extreme)
        assert error == approx(abs(moved))


def test_each_arm_has_its_own_noise():
    own, baseline = LiftEstimate.from_arms(np.array([[1, 0.5, 0]]), np.array([[0.5, 0]])).arms
    assert own == Contribution(mean=0.5, worst=0, best=1, noise=0.25, trials=3)
    assert baseline == Contribution(mean=-0.25, worst=-1, best=0, noise=0.125, trials=2)


def test_differences_are_put_down_to_a_perfect_arm_and_another():
    arms = Contribution(1, 0, 1, 0.25, 3), Contribution(-0.5, -1, 0, 0, 3)
    assert LiftEstimate.from_differences(np.array([[1, 0.5, 0]])) == LiftEstimate(arms, more_rounds_help=True)


def test_across_cases_the_unit_is_the_case():
    arms = Contribution(1, 0, 1, 0.5, 2), Contribution(-0.5, -1, 0, 0, 2)
    found = LiftEstimate.of(compared([[1, 1], [0, 0]], [[0, 0], [0, 0]]), "cases")
    assert found == LiftEstimate(arms, more_rounds_help=False)


def test_growth_stands_for_more_trials():
    assert lift_of(0.7, 0.4).interval(2, growth=3) == approx_interval(lift_of(0.7, 0.4, 12, 12).interval(2))


def approx_interval(interval):
    return Interval.model_construct(**{name: approx(value) for name, value in interval})


def test_an_interval_stops_at_what_is_possible():
    assert lift_of(0.5, 0.5).interval(100) == Interval(mean=0, low=-1, high=1)


@pytest.mark.parametrize(
    ("looks", "attempt", "errors"),
    [((2, 4), 1, 2.15), ((4,), 1, 1.9), ((2, 4), 3, 2.15 + 0.4 * math.log(3))],
)
def test_more_looks_and_more_attempts_raise_the_bar(looks, attempt, errors):
    assert LiftRule(0.05, Checkpoints(looks), attempt).errors == approx(errors)


def test_a_bound_on_the_threshold_decides_nothing():
    lift = lift_of(0.7, 0.4, 20, 20)
    bounds = lift.interval(2.15)
    assert LiftRule(bounds.low - 1e-9, LOOKS).test(lift, 8) == LiftTest("pass", bounds.mean, bounds.low, bounds.high)
    assert LiftRule(bounds.low, LOOKS).test(lift, 8).verdict == "inconclusive"
    assert LiftRule(bounds.high, LOOKS).test(lift, 8).verdict == "inconclusive"
    assert LiftRule(bounds.high + 1e-9, LOOKS).test(lift, 8).verdict == "fail"


@pytest.mark.parametrize(("own", "verdict"), [(1, "pass"), (0, "fail")])
def test_nothing_is_decided_before_the_first_look(own, verdict):
    lift = lift_of(own, 0.5, 50, 50)
    assert LiftRule(0.05, LOOKS).test(lift, 1).verdict == "continue"
    assert LiftRule(0.05, LOOKS).test(lift, 2).verdict == verdict


class TestStoppingEarly:
    """At round 2 of 8 there will be four times the evidence. A chance of 25% is 0.6745 deviations short."""

    lift = lift_of(0.6, 0.4)
    at_last = lift_of(0.6, 0.4, 16, 16).interval(2.15)
    reach = 0.6745 * math.hypot(0.6 / 5, 0.6 / 5) * math.sqrt(1 - 1 / 4)

    @pytest.mark.parametrize("failure_matters", [False, True])
    def test_it_goes_on_while_a_pass_is_within_reach(self, failure_matters):
        rule = LiftRule(self.at_last.low + self.reach - 0.001, LOOKS, failure_matters=failure_matters)
        assert rule.test(self.lift, 2).verdict == "continue"

    def test_it_stops_once_a_pass_is_out_of_reach(self):
        assert LiftRule(self.at_last.low + self.reach + 0.001, LOOKS).test(self.lift, 2).verdict == "inconclusive"

    @pytest.mark.parametrize(("offset", "verdict"), [(0.001, "continue"), (-0.001, "inconclusive")])
    def test_a_release_goes_on_while_a_failure_is_within_reach(self, offset, verdict):
        rule = LiftRule(self.at_last.high - self.reach + offset, LOOKS, failure_matters=True)
        assert rule.test(self.lift, 2).verdict == verdict

    @pytest.mark.parametrize(("offset", "verdict"), [(-0.001, "continue"), (0.001, "inconclusive")])
    def test_more_rounds_are_not_expected_to_narrow_an_interval_across_cases(self, offset, verdict):
        across_cases = replace(self.lift, more_rounds_help=False)
        rule = LiftRule(self.lift.interval(2.15).low + self.reach + offset, LOOKS)
        assert rule.test(across_cases, 2).verdict == verdict

    def test_a_release_with_the_worst_possible_scores_goes_on_until_it_can_fail(self):
        just_in_reach = lift_of(0, 1, 16, 16).interval(2.15).high
        assert LiftRule(just_in_reach, LOOKS, failure_matters=True).test(lift_of(0, 1), 2).verdict == "continue"


@pytest.mark.parametrize(
    ("threshold", "trials", "smallest"),
    [
        # 0.13 - 1.13 / 65 - 2.15 * sqrt(0.04 / 64 + 2 * (0.565 / 65) ** 2) is 0.053, and with 0.12 it is 0.043.
        (0.05, 64, 0.13),
        (0.05, 1, None),
        (0.995, 10**7, 1),
        (1, 10**7, None),
        (-1, 10**7, -0.99),
    ],
)
def test_the_smallest_lift_that_could_pass(threshold, trials, smallest):
    assert LiftRule(threshold, LOOKS).smallest_lift(trials) == smallest
