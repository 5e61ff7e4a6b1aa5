from aces_ci.evals.case import Check
from aces_ci.grading.diagnosis import diagnose
from tests.support.trajectories import FOLDER, bash, bundle, call, case, graded, load, outcome

RIGHT, WRONG = "7431", "12"


def diagnosis(of, *pairs, extra=None):
    grades = [tuple(graded(outcome(*moves, extra=extra), of) for moves in pair) for pair in pairs]
    return diagnose(of, bundle(), grades)


def test_a_win_a_perfect_tie_or_no_pairs_need_no_diagnosis():
    assert diagnosis(case(), ([load(), RIGHT], [WRONG])) is None
    assert diagnosis(case(), ([load(), RIGHT], [RIGHT])) is None
    assert diagnosis(case(activation="forbidden"), ([WRONG], [WRONG])) is None
    assert diagnosis(case()) is None


def test_never_found_names_the_rival_and_the_description():
    found = diagnosis(case(), ([call("Skill", "ok", skill="decoy"), WRONG], [WRONG]))
    assert found.kind == "never_found" and "decoy" in found.detail
    assert "`description`" in found.advice and "total of ledger.csv" in found.advice


def test_misuse_names_the_script_or_the_check_that_the_baseline_passed():
    skipped = diagnosis(case(expected_script="total.py"), ([load(), WRONG], [RIGHT]))
    assert skipped.kind == "misused" and "Never ran total.py" in skipped.detail and "total.py" in skipped.advice
    crashed = diagnosis(case(), ([load(), bash(f"python {FOLDER}/scripts/total.py", code=1), WRONG], [RIGHT]))
    assert "step 3" in crashed.detail and "failed" in crashed.advice
    checks = (Check("Says 99"), Check("Says 7431"))
    misled = diagnosis(case(reference=None, checks=checks), ([load(), WRONG], [RIGHT]))
    assert misled.detail.index("Says 7431") < misled.detail.index("Says 99") and "wrong" in misled.advice


def test_a_false_trigger_is_reported_even_where_the_skill_helped():
    of = case(activation="forbidden")
    assert diagnosis(of, ([load(), RIGHT], [RIGHT])).kind == "false_trigger"
    assert diagnosis(of, ([load(), RIGHT], [WRONG]), ([RIGHT], [WRONG])).kind == "false_trigger"
    assert diagnosis(of, ([WRONG], [RIGHT])).kind == "unstable"


def test_mixed_results_or_fitful_loading_are_unstable():
    assert diagnosis(case(), ([load(), RIGHT], [WRONG]), ([load(), WRONG], [RIGHT])).kind == "unstable"
    fitful = diagnosis(case(), ([load(), RIGHT], [RIGHT]), ([WRONG], [RIGHT]))
    assert fitful.kind == "unstable" and "1 of 2" in fitful.detail


def test_an_inline_skill_is_never_said_to_be_unfound():
    assert diagnosis(case(), ([WRONG], [RIGHT]), extra={"skill_delivery": "inline"}).kind == "misused"


def test_quotes_inside_a_quoted_check_are_not_doubled():
    check = Check('The answer contains "165"', "contains", {"values": ["165"]})
    found = diagnosis(case(reference=None, checks=(check,)), ([load(), WRONG], ["165"]))
    assert "Failed \"The answer contains '165'\":" in found.detail
