import pytest

from aces_ci.gate.skill import STAYS_RED, EvalStatus, conclude_skill
from aces_ci.results.report import Attempt, Finding, Interval, Scores, SkillReport
from tests.gate.ledgers import result

LIFT = Interval(mean=0, low=-1, high=1)


def concluded(evals=None, **fields):
    return conclude_skill(SkillReport(path="skills/a", name="a", **fields), EvalStatus(**(evals or {})))


def attempt(verdict, **fields):
    usual = {"digest": "D", "commit": "0123456789", "blocks": verdict not in ("pass", "not_measured")}
    return Attempt(verdict=verdict, **{**usual, **fields})


def finding(rule="secret", **fields):
    return Finding(**{"rule": rule, "severity": "error", "file": "SKILL.md", "message": "", **fields})


# Each applies to the skill, or to what is known of its evals.
FIRST_TO_LAST = [
    ({"status": "removed"}, {}, "removed", False, None),
    ({"waived_by": "maintainer"}, {}, "waived", False, None),
    (
        {},
        {"lost_its_evals": True},
        "fail",
        True,
        "It had evals that measure lift, and now has none that can be used. "
        "Restore them, or ask a maintainer for a waiver.",
    ),
    ({}, {"opted_out": "It needs a GPU."}, "not_measured", False, "Live runs are off for this skill: It needs a GPU."),
    ({"live": [result("inconclusive")]}, {}, "inconclusive", True, None),
    (
        {},
        {"unnoticeable": True},
        "scans_only",
        False,
        "No agent can notice this change, so it needs no live run and stands as it does on the base branch.",
    ),
    ({"earlier": [attempt("error")]}, {}, "error", True, f"Its live run at 0123456 ended in `error`. {STAYS_RED}"),
    (
        {},
        {"has_evals": False},
        "not_measured",
        True,
        "It has no evals that measure lift. Write some with `aces-ci generate skills/a`. `require-live` is set.",
    ),
    (
        {},
        {"require_live": True},
        "scans_only",
        True,
        "It has no live verdict. `require-live` is set. Ask for a live run.",
    ),
    ({}, {}, "scans_only", False, None),
]


@pytest.mark.parametrize("first", range(len(FIRST_TO_LAST)))
def test_the_first_rule_that_applies_speaks(first):
    fields, evals = {}, {}
    for of_the_skill, of_its_evals, *_ in FIRST_TO_LAST[first:]:
        fields |= of_the_skill
        evals |= of_its_evals
    *_, verdict, blocks, reason = FIRST_TO_LAST[first]
    skill = concluded(evals, **fields)
    assert skill.verdict == verdict
    assert skill.blocks is blocks
    assert skill.reasons == ([reason] if reason else [])


@pytest.mark.parametrize("evals", [{}, {"lost_its_evals": True}])
def test_a_skill_that_holds_every_answer_fails_whatever_it_scored(evals):
    skill = concluded({"all_copied": True, **evals}, live=[result("pass")])
    assert skill.verdict == "fail"
    assert skill.blocks
    assert skill.reasons == [
        "The skill holds the prompt and the answer of every case, so they measure nothing. Add cases that it lacks."
    ]


@pytest.mark.parametrize("evals", [{"opted_out": "It needs a GPU."}, {"unnoticeable": True}])
def test_copied_answers_do_not_block_where_nothing_would_be_measured(evals):
    assert not concluded({"all_copied": True, **evals}).blocks


def test_evals_that_are_not_read_say_why():
    evals = {"has_evals": False, "unread": "Rename it."}
    assert concluded(evals).reasons == ["Its evals are not read: Rename it."]
    assert concluded({**evals, "lost_its_evals": True}).reasons[0].endswith("be used. Rename it.")


def test_evals_that_no_longer_load_give_their_problem():
    assert concluded({"lost_its_evals": True, "problem": "Bad JSON."}).reasons[0].endswith("be used. Bad JSON.")


def test_a_suite_with_nothing_to_earn_is_not_told_to_generate_one():
    said = "Its cases have nothing that both arms can earn. See `aces-ci cases skills/a`."
    assert concluded({"has_evals": False, "has_suite": True}).reasons == [said]


def test_every_agent_must_pass():
    assert concluded(live=[result("pass"), result("not_measured"), result("fail")]).verdict == "fail"


def test_a_result_that_measured_nothing_does_not_satisfy_require_live():
    assert concluded({"require_live": True}, live=[result("not_measured")]).blocks


@pytest.mark.parametrize(
    ("earlier", "blocks"),
    [
        ([attempt("fail"), attempt("pass")], False),
        ([attempt("pass"), attempt("pass"), attempt("fail")], True),
        ([attempt("fail"), attempt("not_measured"), attempt("error")], True),
        ([attempt("pass"), attempt("not_measured"), attempt("error")], True),
        ([attempt("error"), attempt("error"), attempt("not_measured")], False),
        ([attempt("fail"), attempt("error"), attempt("not_measured")], True),
    ],
)
def test_the_last_attempt_that_counts_keeps_a_skill_red(earlier, blocks):
    assert concluded(earlier=earlier).blocks is blocks


@pytest.mark.parametrize(
    ("failure", "has_evals", "blocks"),
    [
        pytest.param(attempt("fail"), False, False, id="a suite of trigger prompts, mended"),
        pytest.param(attempt("error", digest=""), True, False, id="an error"),
        pytest.param(attempt("fail"), True, True, id="a suite that can measure lift"),
        pytest.param(attempt("fail", lift=LIFT), False, True, id="the cases that failed were deleted"),
        pytest.param(attempt("fail", digest=""), False, True, id="what failed is no longer known"),
    ],
)
def test_what_a_run_with_no_lift_clears(failure, has_evals, blocks):
    assert concluded({"has_evals": has_evals}, earlier=[failure], live=[result("not_measured")]).blocks is blocks


@pytest.mark.parametrize("fields", [{"live": [result("pass")]}, {"waived_by": "maintainer"}, {}])
def test_a_blocking_finding_fails_a_skill_whatever_else_holds(fields):
    skill = concluded(findings=[finding()], **fields)
    assert skill.verdict == "fail"
    assert skill.blocks is True


@pytest.mark.parametrize("fields", [{"severity": "warning"}, {"new": False}, {"suppressed": "It is a sample."}])
def test_other_findings_do_not_block(fields):
    assert not concluded(findings=[finding(**fields)]).blocks


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({}, "error"),
        ({"live": [result("fail", blocks=False)]}, "error"),
        ({"live": [result("inconclusive")]}, "error"),
        ({"live": [result("fail")]}, "fail"),
        ({"scores": Scores(rubric=10)}, "fail"),
        ({"findings": [finding("low-rubric-score"), finding()]}, "fail"),
    ],
)
def test_a_rubric_minimum_that_could_not_be_scored_is_an_error(fields, verdict):
    skill = concluded(**{"findings": [finding("low-rubric-score")], **fields})
    assert skill.verdict == verdict
    assert skill.blocks is True
