import numpy as np
import pytest
from pytest import approx

from aces_ci.gate.scores import ArmScores
from aces_ci.gate.triggers import Choices, judge_choices, judge_edited_choices, last_round, rate
from aces_ci.results.report import Interval
from tests.gate.runs import LOST, NOT_RUN, chose


def prompts(signs):
    """Takes a word for each prompt, and a sign for each round: right `+`, wrong `x`, lost `?` or not run `-`."""
    meanings = {"+": 1, "x": 0, "?": LOST, "-": NOT_RUN}
    return [[meanings[sign] for sign in prompt] for prompt in signs.split()]


@pytest.mark.parametrize(
    ("count", "max_rounds", "last"), [(1, None, 12), (3, None, 4), (20, None, 3), (1, 2, 2), (20, 9, 3)]
)
def test_few_prompts_get_more_rounds(count, max_rounds, last):
    assert last_round(count, max_rounds) == last


@pytest.mark.parametrize(("ones", "low", "high"), [(0, 0, 1 - 0.025**0.1), (3, 0.06674, 0.65245), (10, 0.025**0.1, 1)])
def test_the_rate_of_ten_has_a_clopper_pearson_interval(ones, low, high):
    found = rate(np.array([[1.0]] * ones + [[0.0]] * (10 - ones) + [[LOST]]))
    assert found == Interval.model_construct(mean=ones / 10, low=approx(low, abs=1e-5), high=approx(high, abs=1e-5))


def test_no_score_gives_no_rate():
    assert rate(np.array([[LOST]])) is None


@pytest.mark.parametrize(
    ("own", "max_rounds", "verdict"),
    [
        ("-", None, "continue"),
        ("+", None, "fine"),
        ("+ x", None, "fine"),
        ("x x x x x", None, "continue"),  # up to 52%
        ("x x x x x x", None, "too_often_wrong"),  # up to 46%
        ("x x x x x", 1, "fine"),
        ("+x +x xx xx", None, "continue"),
        ("+xx +xx +xx +xx", None, "fine"),
        ("+ + + + ?", None, "fine"),
        ("+ + + ?", None, "continue"),
        ("+ + + ?", 1, "error"),
        ("+ ? ?", None, "continue"),
        ("?", None, "continue"),
        ("??", None, "error"),
    ],
)
def test_choices_against_a_least_rate_of_a_half(own, max_rounds, verdict):
    assert judge_choices(chose(prompts(own)), 0.5, max_rounds) == verdict


def test_a_bound_on_the_least_rate_does_not_block():
    choices = chose(prompts("x x x x x x"))
    assert judge_choices(choices, rate(choices.own.values).high, max_rounds=1) == "fine"


def test_an_agent_whose_log_cannot_tell_is_not_blamed():
    unknown = ArmScores(np.full((10, 1), np.nan), lost=np.zeros((10, 1), dtype=bool))
    assert judge_choices(Choices(unknown, rounds=1), 0.5, None) == "fine"


@pytest.mark.parametrize(
    ("own", "previous", "max_rounds", "verdict"),
    [
        pytest.param("x x x x", "- - - -", None, "continue", id="the previous version has not run"),
        pytest.param("x x x x", "x x x x", None, "fine", id="as bad before"),
        pytest.param("x x x +", "x x + x", None, "fine", id="as often better as worse"),
        pytest.param("x x x x x x x", "+ + + + + + x", None, "too_often_wrong", id="6 to 0 is 1 in 64"),
        pytest.param("x x x x x x", "+ + + + + x", None, "continue", id="5 to 0 is 1 in 32"),
        pytest.param("x x x x x x x +", "+ + + + + + + x", None, "continue", id="7 to 1 is 1 in 28"),
        pytest.param("x x x x x x x x +", "+ + + + + + + + x", None, "too_often_wrong", id="8 to 1 is 1 in 51"),
        pytest.param("x x x x x x", "+ + + + x x", 1, "fine", id="undecided at the last round"),
        pytest.param("x x x x", "+ + + +", 1, "too_often_wrong", id="the previous version never erred"),
        pytest.param("x x x x", "x x x ?", None, "continue", id="a loss can be made up for"),
        pytest.param("x x x x", "x x x ?", 1, "error", id="but not after the last round"),
        pytest.param("xx- xxx", "xx- xx-", None, "fine", id="other questions' rounds are not owed"),
    ],
)
def test_an_edit_that_is_too_often_wrong(own, previous, max_rounds, verdict):
    assert judge_edited_choices(chose(prompts(own), prompts(previous)), max_rounds) == verdict


def test_versions_that_agents_cannot_tell_apart_are_no_worse():
    assert judge_edited_choices(chose(prompts("x x x x")), None) == "fine"
