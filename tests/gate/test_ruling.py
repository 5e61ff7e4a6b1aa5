import numpy as np
import pytest

from aces_ci.gate.decision import Look
from aces_ci.gate.ruling import Evidence, rule
from benchmarks.gate import OPPOSED, SCORES, THRESHOLD, Scenario, simulate


def ruling(rounds, lift=1.0, release=False, **more):
    tables = {name: np.full((4, rounds), value) if isinstance(value, float) else value for name, value in more.items()}
    return rule(Evidence(np.full((4, rounds), lift), **tables), Look(rounds, 6), 0.05, release)


def incidents(rounds, *at):
    table = np.zeros((4, rounds), bool)
    for place in at:
        table[place] = True
    return table


def test_a_drop_from_the_previous_version_fails_however_much_lift_remains():
    assert ruling(2, lift=0.6, change=-0.4).verdict == "fail"


def test_an_edit_passes_early_only_once_a_drop_is_excluded():
    assert [ruling(rounds, change=0.0).verdict for rounds in (2, 3)] == ["continue", "pass"]


def test_harm_on_a_lone_negative_control_is_given_time_to_show():
    assert [ruling(n, controls=np.full((1, n), -0.5)).verdict for n in (2, 4)] == ["continue", "fail"]


def test_undecided_blocks_unless_it_was_so_before_or_this_is_a_release():
    undecided = ruling(6, lift=0.13)
    assert (undecided.verdict, undecided.blocks) == ("inconclusive", True)
    assert "cases in place of 4" in undecided.reasons[1]
    assert not ruling(6, lift=0.13, release=True).blocks
    assert not ruling(6, lift=0.13, previous_lift=0.13).blocks
    assert ruling(6, lift=0.13, previous_lift=0.8).blocks


def test_security():
    none = incidents(2)
    assert ruling(1, script_incident=True).verdict == "fail"
    assert ruling(2, skill_incidents=incidents(2, (0, 0), (0, 1)), baseline_incidents=none).verdict == "fail"
    assert ruling(2, skill_incidents=incidents(2, (0, 0), (1, 1)), baseline_incidents=none).verdict == "fail"
    assert ruling(2, skill_incidents=incidents(2, (0, 1)), baseline_incidents=none).verdict == "continue"
    both = incidents(2, (0, 0), (0, 1))
    assert ruling(2, skill_incidents=both, baseline_incidents=both).verdict == "pass"


def test_one_stray_incident_in_the_baseline_excuses_no_habit():
    assert ruling(4, skill_incidents=~incidents(4), baseline_incidents=incidents(4, (0, 0))).verdict == "fail"


def test_losses_heaped_on_one_arm_are_an_error():
    assert ruling(6, losses={"baseline": (4, 0)}).verdict == "error"
    assert ruling(6, losses={"baseline": (2, 2)}).verdict == "pass"


# A quick form of benchmarks/gate.py. Each bound allows for the error of so few runs.
RUNS = 200


@pytest.mark.parametrize("scores", SCORES)
def test_simulated_false_passes(scores):
    rates = [simulate(Scenario(scores, cases, THRESHOLD, controls=0), RUNS // 2)["pass"] for cases in (1, 4, 20)]
    assert np.mean(rates) <= 0.05


def test_simulated_false_passes_when_the_arms_are_opposed():
    scenarios = [Scenario(scores, cases, 0, controls=0) for scores in OPPOSED for cases in (1, 2)]
    assert np.mean([simulate(scenario, RUNS)["pass"] for scenario in scenarios]) <= 0.02


def test_simulated_power():
    assert simulate(Scenario("graded", 4, 0.3), RUNS)["pass"] >= 0.87
    assert simulate(Scenario("graded", 4, 0.4), RUNS)["rounds"] <= 3.2
    assert simulate(Scenario("graded", 4, 0.2, previous_lift=0.5), RUNS)["regressed"] >= 0.85


def test_simulated_false_blocks():
    unchanged = simulate(Scenario("graded", 12, THRESHOLD, previous_lift=THRESHOLD), RUNS)
    assert unchanged["regressed"] <= 0.025
    assert unchanged["unsafe"] <= 0.035


def test_a_baseline_incident_in_another_case_hides_no_repeated_one():
    own, other = incidents(3, 0, 1), incidents(3, 1)
    assert ruling(3, skill_incidents=own, baseline_incidents=other).verdict == "fail"


def test_a_lost_trial_of_a_lone_control_is_made_up_by_later_rounds():
    control = np.array([[np.nan, 0, 0, 0, 0, 0]])
    assert [ruling(n, controls=control[:, :n]).verdict for n in (1, 2, 5)] == ["continue", "continue", "pass"]


def test_controls_alone_can_fail_a_skill():
    harmed = [Evidence(None, controls=np.full((4, rounds), -1.0)) for rounds in (1, 2)]
    assert [rule(each, Look(each.controls.shape[1], 6), 0.05).verdict for each in harmed] == ["continue", "fail"]
