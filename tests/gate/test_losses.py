import pytest

from aces_ci.gate.losses import at_least, beyond_repair, too_many
from tests.gate.runs import LOST, NOT_RUN, compared


def losing(pairs, own=0, other=0, both=0):
    """One case, with this many pairs lost in one arm, in the other and in both."""
    kept = pairs - own - other - both
    lost = [(LOST, 1)] * own + [(1, LOST)] * other + [(LOST, LOST)] * both
    own_row, other_row = zip(*lost, *[(1, 1)] * kept, strict=True)
    return compared([own_row], [other_row])


@pytest.mark.parametrize("arm", ["own", "other", "both"])
def test_over_a_fifth_of_the_pairs_is_too_many(arm):
    assert too_many(losing(5, **{arm: 1})) is None
    assert too_many(losing(9, **{arm: 2})) == "2 of 9 pairs were lost."


def test_a_trial_that_was_not_run_is_no_loss():
    assert too_many(compared([[1, LOST, LOST]], [[1, NOT_RUN, NOT_RUN]])) is None


def test_a_case_with_no_pair_left_is_too_many():
    assert too_many(compared([[1]] * 9 + [[LOST]], [[1]] * 10)) == "A case has no pair left."


@pytest.mark.parametrize(
    ("pairs", "lost", "hopeless"),
    [(1, 1, False), (3, 2, True), (4, 2, False), (10, 4, False), (24, 5, True), (25, 5, False)],
)
def test_early_losses_end_a_run_only_if_they_show_a_lasting_cause(pairs, lost, hopeless):
    assert bool(beyond_repair(losing(pairs, both=lost), is_last=False)) is hopeless


def test_after_the_last_round_nothing_makes_up_for_losses():
    assert beyond_repair(losing(4, both=1), is_last=True) == "1 of 4 pairs were lost."
    assert beyond_repair(losing(5, both=1), is_last=True) is None


def test_a_case_gets_two_tries():
    lost_twice = compared([[1, 1]] * 9 + [[LOST, LOST]], [[1, 1]] * 10)
    assert beyond_repair(lost_twice, is_last=False) == "A case has no pair left."
    two_lost_once = compared([[1]] * 8 + [[LOST]] * 2, [[1]] * 10)
    assert beyond_repair(two_lost_once, is_last=False) is None


@pytest.mark.parametrize(
    ("pairs", "heavier", "lighter", "lopsided"),
    [
        (20, 3, 0, False),  # 1 in 8 by chance
        (20, 4, 0, True),  # 1 in 16
        (26, 4, 0, True),
        (27, 4, 0, False),  # under 15% of the pairs
        (40, 7, 1, True),  # exactly 15%
        (41, 7, 1, False),
        (35, 5, 2, False),
        (100, 7, 0, False),  # 1 in 128
        (100, 8, 0, True),  # 1 in 256
    ],
)
def test_losses_heaped_on_either_arm(pairs, heavier, lighter, lopsided):
    assert bool(beyond_repair(losing(pairs, own=heavier, other=lighter), is_last=True)) is lopsided
    assert bool(beyond_repair(losing(pairs, own=lighter, other=heavier), is_last=True)) is lopsided


def test_lopsided_losses_are_counted_for_each_arm():
    said = "Losses fell on one arm (7 with the skill, 1 in the other), which biases the result."
    assert beyond_repair(losing(40, own=7, other=1), is_last=False) == said


@pytest.mark.parametrize(("count", "chance"), [(0, 1), (1, 7 / 8), (2, 4 / 8), (3, 1 / 8)])
def test_the_chance_of_so_many_heads_in_three_tosses(count, chance):
    assert at_least(count, 3, 0.5) == pytest.approx(chance)
