import pytest

from aces_ci.gate.evidence import Standard
from aces_ci.gate.standard import attempt_number, standard_for
from aces_ci.results.report import Attempt
from aces_ci.settings import Settings


def test_the_defaults_agree_with_the_settings():
    assert standard_for(Settings(), "change", is_compared=False) == Standard()


def test_each_setting_reaches_the_standard():
    gate = {"scope": "cases", "min_recall": 0.9, "max_false_triggers": 0.1}
    found = standard_for(Settings(lift_threshold=0.2, max_rounds=4, gate=gate), "change", is_compared=False)
    assert found == Standard(threshold=0.2, max_rounds=4, **gate)


def test_one_round_gates_across_cases():
    assert standard_for(Settings(max_rounds=1), "change", is_compared=False).scope == "cases"


@pytest.mark.parametrize(
    ("occasion", "edits", "answers_for"),
    [
        ("change", "no-worse", "change"),
        ("change", "threshold", "threshold"),
        ("schedule", "no-worse", "threshold"),
        ("release", "no-worse", "release"),
    ],
)
def test_what_an_edited_skill_answers_for(occasion, edits, answers_for):
    assert standard_for(Settings(gate={"edits": edits}), occasion, is_compared=True).answers_for == answers_for


@pytest.mark.parametrize(
    ("verdict", "blocks", "number"),
    [("fail", True, 3), ("inconclusive", True, 3), ("error", True, 1), ("fail", False, 1), ("pass", False, 1)],
)
def test_only_results_that_blocked_count_as_attempts(verdict, blocks, number):
    assert attempt_number([Attempt(digest="D", commit="c", verdict=verdict, blocks=blocks)] * 2) == number
