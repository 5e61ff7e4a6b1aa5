import math

import numpy as np
import pytest
from pytest import approx

from aces_ci.gate.intervals import Estimate, across_cases, difference, estimate
from aces_ci.results.report import Interval
from tests.gate.runs import NOT_RUN, compared, steady

IMAGINARY = 0.21**2


def test_an_interval_uses_students_t():
    interval = Estimate(mean=0.2, variance=0.01, degrees=10).interval()
    assert interval.mean == 0.2
    assert interval.low == approx(0.2 - 0.2228, abs=1e-4)
    assert interval.high == approx(0.2 + 0.2228, abs=1e-4)


def test_an_interval_stops_at_what_is_possible():
    assert Estimate(mean=0, variance=1, degrees=1).interval() == Interval(mean=0, low=-1, high=1)


def test_a_difference_has_welchs_degrees_of_freedom():
    assert Estimate(0.75, 3, 9).minus(Estimate(0.25, 4, 8)) == Estimate(0.5, 7, 49 / (9 / 9 + 16 / 8))


def test_an_arms_noise_includes_one_imaginary_deviation():
    found = estimate(np.array([[1, 0.5, 0], [1, 1, 1]]))
    assert found.variance == approx((0.5 + IMAGINARY) / 5 / 6)
    assert found.degrees == 5


def test_identical_attempts_never_claim_certainty():
    assert difference(steady(1, 0.5, cases=2, rounds=2)).variance == approx(2 * IMAGINARY / 3 / 4)


def test_one_round_pairs_the_cases():
    found = difference(compared([[1], [0.5]], [[0.75], [0.25]]))
    assert found.mean == 0.25
    assert found.variance == approx(IMAGINARY / 2 / 2)


@pytest.mark.parametrize("order", [1, -1])
def test_repeats_in_either_arm_keep_the_arms_apart(order):
    found = difference(compared(*[[[1, 1]], [[0, NOT_RUN]]][::order]))
    assert found.variance == approx(IMAGINARY / 2 / 2 + IMAGINARY)


def test_across_cases_each_case_counts_once():
    found = across_cases(compared([[0.1, 0.3], [0.4, 0.4]] * 3, [[0, 0]] * 6))
    assert found.mean == approx(0.3)
    assert found.low == approx(0.3 - 2.5706 * math.sqrt((0.06 + 0.25) / 5 / 6), abs=1e-4)


def test_across_cases_needs_two():
    assert across_cases(steady(1, 0, cases=1)) is None
    assert across_cases(steady(1, 0, cases=2)) is not None
