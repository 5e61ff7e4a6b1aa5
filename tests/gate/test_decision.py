import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aces_ci import decide

NAN = math.nan
tables = arrays(
    float, st.tuples(st.integers(1, 8), st.integers(1, 6)), elements=st.floats(-1, 1) | st.sampled_from([0, 1, NAN])
)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def test_the_interval_matches_a_calculation_by_hand():
    # Means 0.8 and 0.3, each from four scores with a pooled variance of 0.02. The imaginary 0 and 1 move them by
    # 0.8 / 5 and 0.7 / 5, and the imaginary 1 and 0 by 0.2 / 5 and 0.3 / 5.
    decision = decide([[0.7, 0.9], [0.9, 0.7]], baseline=[[0.2, 0.4], [0.4, 0.2]])
    assert decision.mean == pytest.approx(0.5)
    assert decision.low == pytest.approx(0.5 - 0.16 - 0.14 - 2.15 * math.sqrt(0.01 + 0.16**2 + 0.14**2))
    assert decision.high == pytest.approx(0.5 + 0.04 + 0.06 + 2.15 * math.sqrt(0.01 + 0.04**2 + 0.06**2))


@pytest.mark.parametrize(("with_skill", "baseline"), [(1, 0.6), (0.6, 1)])
def test_one_table_is_the_same_rule_with_the_better_arm_taken_as_perfect(with_skill, baseline):
    from_arms = decide(np.full((4, 3), with_skill), baseline=np.full((4, 3), baseline))
    from_deltas = decide(np.full((4, 3), with_skill - baseline))
    assert from_deltas.low == pytest.approx(from_arms.low)
    assert from_deltas.high == pytest.approx(from_arms.high)


def test_the_noise_of_one_table_counts_once():
    deltas = np.array([[0.2, 0.6, 0.3], [0.5, 0.4, 0.9]])
    variance = float(deltas.var(axis=1, ddof=1).mean()) / 6
    shifts = np.array([1, deltas.mean()]) / 7
    assert decide(deltas).low == pytest.approx(
        deltas.mean() - shifts.sum() - 2.15 * math.sqrt(variance + sum(shifts**2))
    )


@pytest.mark.parametrize(
    ("delta", "cases", "rounds", "verdict"),
    [
        (1, 20, 1, "continue"),
        (1, 4, 2, "pass"),
        (-1, 4, 2, "fail"),
        (0.25, 4, 2, "continue"),
        (0.06, 4, 6, "inconclusive"),
        (0, 32, 2, "fail"),
        (0, 4, 2, "inconclusive"),
        (1, 1, 5, "continue"),
        (1, 1, 6, "pass"),
        (1, 2, 3, "pass"),
        (0.5, 1, 6, "inconclusive"),
    ],
)
def test_verdicts(delta, cases, rounds, verdict):
    assert decide(np.full((cases, rounds), delta)).verdict == verdict


def test_the_allowance_lets_one_case_show_a_small_lift():
    assert decide(np.full((1, 64), 0.11), max_rounds=None).verdict == "pass"


def test_a_round_between_two_looks_decides_nothing():
    assert decide(np.ones((1, 7)), max_rounds=None).verdict == "continue"


def test_repeats_of_a_case_are_not_counted_as_new_cases():
    by_case = np.array([[1.0], [0.2], [0.9], [0.1]])
    once, thrice = (decide(np.repeat(by_case, rounds, axis=1), scope="cases") for rounds in (1, 3))
    assert thrice.low == pytest.approx(once.low)


def test_three_wins_of_three_in_one_round_is_not_a_failure():
    assert decide([[0.9], [0.3], [0.6]], max_rounds=1).verdict == "inconclusive"


def test_one_round_gates_across_cases():
    assert decide([[0.8]] * 8, max_rounds=1).verdict == "pass"
    assert decide([[1.0]], max_rounds=1).verdict == "inconclusive"


def test_a_steady_small_lift_waits_for_the_crashes_it_may_not_have_seen():
    assert decide(np.full((8, 2), 0.15)).verdict == "continue"
    assert decide(np.full((8, 6), 0.15)).verdict == "pass"


def test_a_run_that_is_cut_short_can_pass_on_four_clear_wins():
    assert decide(np.ones((2, 2)), max_rounds=2).verdict == "pass"
    assert decide(np.ones((4, 1)), max_rounds=1).verdict == "pass"


@pytest.mark.parametrize(
    ("deltas", "verdict"),
    [
        ([[1, 1], [1, NAN], [1, 1], [1, 1]], "pass"),
        ([[1, NAN], [1, NAN], [1, 1], [1, 1]], "continue"),
        ([[1, 1, 1, 1, NAN, NAN]] * 2, "error"),
        ([[NAN, NAN], *[[1, 1]] * 9], "error"),
        ([[NAN], [1], [1], [1]], "continue"),
    ],
)
def test_losses(deltas, verdict):
    assert decide(deltas).verdict == verdict


def test_losses_heaped_on_one_arm_are_an_error():
    baseline = np.zeros((4, 6))
    baseline[:, 0] = NAN
    assert decide(np.ones((4, 6)), baseline=baseline).verdict == "error"


@pytest.mark.parametrize("baseline", [[[0, 0, 0]], [[0, 1.5]], [[-0.5, 0]]])
def test_a_baseline_of_another_shape_or_scale_is_refused(baseline):
    with pytest.raises(ValueError, match=r"^with baseline, both tables must have the same shape"):
        decide([[1, 1]], baseline=baseline)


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
        assert -1 <= decision.low <= decision.mean + 1e-9
        assert decision.mean - 1e-9 <= decision.high <= 1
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


def test_one_round_of_each_arm_is_tested_on_the_cases_differences():
    own, baseline = np.array([[1], [0.5], [0.9], [0.4]]), np.array([[0], [0.5], [0.1], [0.6]])
    assert decide(own, baseline=baseline, max_rounds=1) == decide(own - baseline, max_rounds=1)


@pytest.mark.parametrize("limits", [{"max_rounds": 0}, {"threshold": NAN}])
def test_impossible_limits_are_refused(limits):
    with pytest.raises(ValueError, match=r"^max_rounds must be at least 1, and threshold a number$"):
        decide([[1, 1]], **limits)


def test_a_malformed_table_is_named():
    with pytest.raises(ValueError, match=r"^deltas must"):
        decide([1], baseline=[[1]])
    with pytest.raises(ValueError, match=r"^baseline must"):
        decide([[1]], baseline=[1])


def test_none_stands_for_a_lost_pair():
    assert decide([[1, 1, 1, 1, None]] * 2) == decide([[1, 1, 1, 1, NAN]] * 2)
