import numpy as np
import pytest

from aces_ci.gate.scores import ArmScores, Average, average
from tests.gate.runs import LOST, NOT_RUN, compared


def test_a_lost_trial_was_run_and_has_no_score():
    scores = ArmScores.all_run(np.array([[0, LOST]]))
    assert scores.scored.tolist() == [[True, False]]
    assert scores.lost.tolist() == [[False, True]]
    assert scores.run.all()


def test_a_pair_needs_both_arms_to_have_run():
    assert compared([[1, LOST, 1, NOT_RUN]], [[1, 1, NOT_RUN, 1]]).pairs.tolist() == [[True, True, False, False]]


def test_only_cases_with_a_score_in_both_arms_are_compared():
    own = [[LOST, LOST], [1, 0.5], [1, 1], [LOST, 0]]
    other = [[1, 1], [0.25, NOT_RUN], [LOST, NOT_RUN], [1, LOST]]
    assert compared(own, other).by_case == {"b": 0.5, "d": -1}


def test_noise_is_the_spread_within_cases():
    assert average(np.array([[1, 0.5, 0], [1, 1, 1]])) == Average(mean=0.75, trials=6, squares=0.5, degrees=4)


def test_without_repeats_noise_is_the_spread_between_cases():
    assert average(np.array([[1, LOST], [LOST, 0], [0.5, LOST]])) == Average(mean=0.5, trials=3, squares=0.5, degrees=2)


def test_uneven_cases_weigh_the_same_and_count_for_fewer_trials():
    found = average(np.array([[1, 1, 1, 1], [0, LOST, LOST, LOST]]))
    assert found.mean == 0.5
    assert found.trials == pytest.approx(4 / (1 / 4 + 1))
