import pytest

from aces_ci.gate import harm
from aces_ci.gate.checkpoints import Checkpoints
from aces_ci.gate.harm import judge_controls, judge_edit
from aces_ci.gate.intervals import difference
from tests.gate.runs import LOST, compared, noisy, steady

LOOKS = Checkpoints((2, 4, 16))
ONE_LOOK = Checkpoints((2,))


@pytest.mark.parametrize("judge", [judge_edit, judge_controls])
class TestBothComparisons:
    def test_the_interval_leaves_half_a_percent_on_each_side(self, judge):
        assert judge(steady(0.5, 0.6), LOOKS).interval == difference(steady(0.5, 0.6)).interval(0.005)

    @pytest.mark.parametrize(
        ("cases", "rounds", "verdict"), [(2, 2, "worse"), (1, 3, "continue"), (1, 4, "worse"), (20, 1, "continue")]
    )
    def test_harm_needs_four_pairs_and_a_look(self, judge, cases, rounds, verdict):
        assert judge(steady(0, 1, cases, rounds), LOOKS).verdict == verdict

    def test_a_lost_pair_is_not_one_of_the_four(self, judge):
        assert judge(compared([[0, 0, 0, 0]], [[1, 1, 1, LOST]]), LOOKS).verdict == "continue"

    def test_the_last_look_needs_no_more_pairs(self, judge):
        assert judge(steady(0, 1, cases=1, rounds=2), ONE_LOOK).verdict == "worse"


@pytest.mark.parametrize(("judge", "tolerated"), [(judge_edit, 0.02), (judge_controls, 0.05)])
def test_a_certain_drop_is_tolerated_only_while_it_is_tiny(judge, tolerated):
    margin = judge(steady(1, 1, rounds=16), LOOKS).interval.high
    assert judge(steady(1 - tolerated - margin + 0.001, 1, rounds=16), LOOKS).verdict == "no_worse"
    assert judge(steady(1 - tolerated - margin - 0.001, 1, rounds=16), LOOKS).verdict == "worse"


@pytest.mark.parametrize(("judge", "tolerated"), [(judge_edit, 0), (judge_controls, 0.05)])
def test_a_suspicious_drop_holds_a_run_up(judge, tolerated):
    margin = difference(steady(1, 1)).interval(0.07).high
    assert judge(steady(1 - tolerated - margin + 0.001, 1), LOOKS).verdict == "no_worse"
    suspected = judge(steady(1 - tolerated - margin - 0.001, 1), LOOKS)
    assert suspected.verdict == "continue"
    assert suspected.suspicious


@pytest.mark.parametrize(("cases", "rounds", "verdict"), [(6, 2, "no_worse"), (1, 11, "continue"), (20, 1, "continue")])
def test_an_edit_is_cleared_on_twelve_pairs(cases, rounds, verdict):
    assert judge_edit(steady(1, 1, cases, rounds), LOOKS).verdict == verdict


@pytest.mark.parametrize(("attempt", "risk"), [((), 0.02), ((4,), 0.005)])
def test_an_edit_is_cleared_once_a_drop_of_15_points_is_excluded(attempt, risk):
    just_enough = 0.5 - 0.15 - difference(noisy(0.5, 0.5, rounds=4)).interval(risk).low
    assert judge_edit(noisy(just_enough + 0.001, 0.5, rounds=4), LOOKS, *attempt).verdict == "no_worse"
    assert judge_edit(noisy(just_enough - 0.001, 0.5, rounds=4), LOOKS, *attempt).verdict == "continue"


@pytest.mark.parametrize(("before", "verdict"), [(0.149, "no_worse"), (0.15, "maybe_worse")])
def test_at_the_last_look_an_undecided_edit_answers_for_its_mean(before, verdict):
    assert judge_edit(steady(0, before, cases=1, rounds=2), ONE_LOOK).verdict == verdict


@pytest.mark.parametrize(("rounds", "verdict"), [(1, "continue"), (2, "no_worse")])
def test_controls_with_no_sign_of_harm_are_cleared_at_the_first_look(rounds, verdict):
    assert judge_controls(steady(1, 1, cases=1, rounds=rounds), LOOKS).verdict == verdict


def test_mere_suspicion_of_harm_ends_with_the_last_look():
    assert judge_controls(steady(0.5, 1, cases=1, rounds=2), ONE_LOOK).verdict == "no_worse"


def test_a_bound_on_the_serious_drop_does_not_exclude_it(monkeypatch):
    change = noisy(0.5, 0.5, rounds=4)
    monkeypatch.setattr(harm, "SERIOUS_DROP", -difference(change).interval(0.02).low)
    assert judge_edit(change, LOOKS).verdict == "continue"
