import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aces_ci import decide
from aces_ci.gate.intervals import estimate
from aces_ci.gate.report import bootstrap_mean

NAN = math.nan
tables = arrays(
    float, st.tuples(st.integers(1, 8), st.integers(1, 6)), elements=st.floats(-1, 1) | st.sampled_from([0, 1, NAN])
)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def test_the_t_interval_matches_a_calculation_by_hand():
    # Pooled variance (0.02 + 0.08 + 2 * 0.125) / (2 + 2); t at 4 degrees and 0.025 is 2.776.
    interval = estimate(np.array([[0.2, 0.4], [0.1, 0.5]])).interval(0.025)
    assert interval.mean == pytest.approx(0.3)
    assert interval.mean - interval.low == pytest.approx(2.776 * math.sqrt(0.0875 / 4), abs=1e-3)


@pytest.mark.parametrize(
    ("delta", "cases", "rounds", "verdict"),
    [
        (1, 4, 1, "continue"),
        (1, 4, 2, "pass"),
        (-1, 4, 2, "fail"),
        (0.1, 4, 2, "continue"),
        (0.06, 4, 6, "inconclusive"),
        (0, 20, 3, "fail"),
        (1, 1, 5, "continue"),
        (1, 1, 6, "pass"),
        (1, 2, 3, "pass"),
        (0.75, 1, 6, "inconclusive"),
    ],
)
def test_verdicts(delta, cases, rounds, verdict):
    assert decide(np.full((cases, rounds), delta)).verdict == verdict


def test_repeats_of_a_case_are_not_counted_as_new_cases():
    by_case = np.array([[1.0], [0.2], [0.9], [0.1]])
    assert estimate(np.repeat(by_case, 3, axis=1), "cases") == estimate(by_case, "cases")


def test_three_wins_of_three_in_one_round_is_not_a_failure():
    assert decide([[0.9], [0.3], [0.6]], max_rounds=1).verdict == "inconclusive"


def test_one_round_gates_across_cases():
    assert decide([[0.8]] * 8, max_rounds=1).verdict == "pass"
    assert decide([[1.0]], max_rounds=1).verdict == "inconclusive"


def test_a_steady_small_lift_waits_for_the_crashes_it_may_not_have_seen():
    assert decide(np.full((8, 4), 0.1)).verdict == "continue"
    assert decide(np.full((20, 4), 0.1)).verdict == "pass"


def test_a_run_that_is_cut_short_can_pass_on_four_clear_wins():
    assert decide(np.ones((2, 2)), max_rounds=2).verdict == "pass"
    assert decide(np.ones((4, 1)), max_rounds=1).verdict == "pass"


def test_losses():
    assert decide([[1, 1], [1, NAN], [1, 1], [1, 1]]).verdict == "pass"
    assert decide([[1, NAN], [1, NAN], [1, 1], [1, 1]]).verdict == "error"
    assert decide([[NAN, NAN], *[[1, 1]] * 9]).verdict == "error"
    assert decide([[NAN], [1], [1], [1]]).verdict == "continue"


def test_no_data_is_an_error_and_not_a_lift_of_zero():
    decision = decide(np.empty((0, 2)))
    assert decision.verdict == "error"
    assert math.isnan(decision.mean)


def test_a_case_with_lost_pairs_weighs_the_same():
    assert decide([[1, 1, 1, 1, 1], [0, NAN, NAN, 0, 0]]).mean == 0.5


@pytest.mark.parametrize("deltas", [[1, 2], [[math.inf]]])
def test_a_malformed_table_is_refused(deltas):
    with pytest.raises(ValueError, match="a row per case"):
        decide(deltas)


@seeded
@given(tables, st.floats(-0.5, 0.5))
def test_a_verdict_agrees_with_its_interval(deltas, threshold):
    decision = decide(deltas, threshold)
    if decision.verdict != "error":
        assert -1 <= decision.low <= decision.mean <= decision.high <= 1
        assert decision.low < decision.high
        assert decision.verdict != "pass" or decision.low > threshold
        assert decision.verdict != "fail" or decision.high < threshold
        assert (decision.verdict == "continue") <= (deltas.shape[1] < 6)


@seeded
@given(tables)
def test_the_order_of_cases_and_rounds_does_not_matter(deltas):
    one, other = decide(deltas), decide(deltas[::-1, ::-1])
    assert one.verdict == other.verdict
    assert one.low == pytest.approx(other.low, nan_ok=True)


def test_the_catalog_interval_is_repeatable_and_brackets_the_mean():
    interval = bootstrap_mean([0.1, 0.5, 0.3, 0.2])
    assert interval == bootstrap_mean([0.5, 0.3, 0.2, 0.1])
    assert 0.1 < interval.low < 0.275 < interval.high < 0.5
