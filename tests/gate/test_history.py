import pytest

from aces_ci.gate.history import attempt_of, followed_failure, recall, shares_failures
from aces_ci.gate.skill import EvalStatus, conclude_skill
from aces_ci.results.report import Attempt, Interval, SkillReport
from tests.gate.ledgers import claim, entry, lift, past, result, skill, waiver


def table(rows):
    return pytest.mark.parametrize(("identity", "known", "expected"), rows.values(), ids=rows)


NEW = skill(status="added")


@table(
    {
        "nothing recorded": (skill(), past(), None),
        "a pass": (skill(), past(entry("pass", 1)), "c1"),
        "a failure": (skill(), past(entry("fail", 1)), "c1"),
        "an error is tried again": (skill(), past(entry("error", 1)), None),
        "a verdict after an error": (skill(), past(entry("error", 1), entry("pass", 2)), "c2"),
        "the first of two that overlapped": (skill(), past(entry("fail", 1), entry("pass", 2)), "c1"),
        "other content": (skill(), past(entry("pass", 1, digest="D")), None),
        "another setup": (skill(), past(entry("pass", 1, setup="T")), None),
        "this setup, of two": (skill(), past(entry("pass", 1, setup="T"), entry("fail", 2)), "c2"),
        "its path before a move": (skill(moved_from="b"), past(entry("pass", 1, path="b"), paths="ab"), "c1"),
        "its content, from a path that is gone": (skill(), past(entry("pass", 1, path="b")), "c1"),
        "its content, in a twin that stays": (skill(), past(entry("pass", 1, path="b"), paths="ab"), None),
        "a queue borrows": (skill(), past(entry("pass", 1, setup="T"), kind="merge_group"), "c1"),
        "a push borrows": (skill(), past(entry("pass", 1, setup="T"), kind="push"), "c1"),
        "a fork borrows": (skill(), past(entry("pass", 1, setup="T"), fork=True), "c1"),
        "a manual run does not": (skill(), past(entry("pass", 1, setup="T"), kind="manual"), None),
        "the latest is borrowed": (
            skill(),
            past(entry("pass", 1, setup="T"), entry("pass", 2, setup="U"), entry("fail", 3, setup="V"), fork=True),
            "c3",
        ),
        "nothing from before an error": (
            skill(),
            past(entry("pass", 1, setup="T"), entry("error", 2), fork=True),
            None,
        ),
        "nothing of other content": (skill(), past(entry("pass", 1, digest="D"), fork=True), None),
        "nothing to borrow": (skill(), past(fork=True), None),
        "a waiver hides no verdict": (skill(), past(entry("fail", 1, setup="T"), waiver(2), fork=True), "c1"),
        "a failure elsewhere": (skill(), past(shared=[entry("fail", 1, path="b")]), "c1"),
        "never a pass elsewhere": (skill(), past(shared=[entry("pass", 1)], fork=True), None),
        "another setup's failure is no verdict": (skill(), past(shared=[entry("fail", 1, setup="T")]), None),
        "a second roll in another pull request": (skill(), past(entry("pass", 2), shared=[entry("fail", 1)]), "c1"),
    }
)
def test_the_verdict_that_is_given_again(identity, known, expected):
    recorded_at = [each.recorded_at for each in recall(identity, known).live]
    assert recorded_at == ([expected] if expected else [])


@table(
    {
        "oldest first": (skill(), past(entry("fail", 1, digest="E"), entry("pass", 2, digest="D")), ["c1", "c2"]),
        "this content last": (skill(), past(entry("fail", 1, setup="T"), entry("pass", 2, digest="D")), ["c2", "c1"]),
        "not the standing one": (skill(), past(entry("fail", 1, digest="D"), entry("pass", 2)), ["c1"]),
        "no waiver": (skill(), past(waiver(1)), []),
        "no other skill's": (skill(), past(entry("fail", 1, path="b", digest="D")), []),
        "no other skill's without a digest": (skill(digest=""), past(entry("error", 1, path="b", digest="")), []),
        "a deleted skill's failure": (NEW, past(entry("fail", 1, path="b", digest="D"), deleted="b"), ["c1"]),
        "but not for an edit": (skill(), past(entry("fail", 1, path="b", digest="D"), deleted="b"), []),
        "nor of one that stays": (NEW, past(entry("fail", 1, path="b", digest="D")), []),
        "nor once mended": (
            NEW,
            past(entry("fail", 1, path="b", digest="D"), entry("pass", 2, path="b", digest="E"), deleted="b"),
            [],
        ),
        "nor beside its own": (
            NEW,
            past(entry("fail", 1, path="b", digest="D"), entry("pass", 2, digest="E"), deleted="b"),
            ["c2"],
        ),
        "a waiver does not mend it": (
            NEW,
            past(entry("fail", 1, path="b", digest="D"), waiver(2, path="b", digest="D"), deleted="b"),
            ["c1"],
        ),
        "nor does measuring nothing": (
            NEW,
            past(entry("fail", 1, path="b", digest="D"), entry("not_measured", 2, path="b", digest="E"), deleted="b"),
            ["c1"],
        ),
        "a failure elsewhere, beside its own": (
            skill(),
            past(entry("pass", 2, digest="D"), shared=[entry("fail", 1, setup="T")]),
            ["c2", "c1"],
        ),
        "one run counts once": (
            skill(),
            past(entry("fail", 1, digest="", live=[]), shared=[entry("fail", 1, setup="T")]),
            ["c1"],
        ),
        "an overflow adds nothing to a record": (skill(), past(entry("pass", 1, digest="D"), overflowed=True), ["c1"]),
    }
)
def test_the_earlier_attempts(identity, known, expected):
    assert [attempt.commit for attempt in recall(identity, known).earlier] == expected


OTHER_SETUP = entry("fail", 1, setup="T")


@table(
    {
        "the same setup": (skill(), past(shared=[entry("fail", 1)]), 1),
        "the first of two": (skill(), past(shared=[entry("fail", 1), entry("fail", 2)]), 1),
        "an undecided result that blocks": (skill(), past(shared=[entry("inconclusive", 1)]), 1),
        "not a failure that does not block": (skill(), past(shared=[entry("fail", 1, blocks=False)]), None),
        "not other content": (skill(), past(shared=[entry("fail", 1, digest="D")]), None),
        "not its own again": (skill(), past(entry("fail", 1, commit="own"), shared=[entry("fail", 1)]), None),
        "not after its own pass": (skill(), past(entry("pass", 1), shared=[entry("fail", 2)]), None),
        "despite a pass in another setup": (skill(), past(shared=[entry("fail", 1), entry("pass", 2, setup="T")]), 1),
        "despite its own in another setup": (skill(), past(entry("pass", 1, setup="T"), shared=[entry("fail", 2)]), 2),
        "the same setup, on merged content": (skill(previous_digest="C"), past(shared=[entry("fail", 1)]), 1),
        "another setup": (skill(previous_digest="B"), past(shared=[OTHER_SETUP]), 1),
        "another setup, beside an error here": (skill(), past(entry("error", 2), shared=[OTHER_SETUP]), 1),
        "not on merged content": (skill(previous_digest="C"), past(shared=[OTHER_SETUP]), None),
        "not once it is measured here": (skill(), past(entry("pass", 2, setup="U"), shared=[OTHER_SETUP]), None),
        "not once it is mended": (skill(), past(shared=[OTHER_SETUP, entry("pass", 2, setup="U")]), None),
        "again after a relapse": (
            skill(),
            past(shared=[OTHER_SETUP, entry("pass", 2, setup="U"), entry("fail", 3, setup="V")]),
            3,
        ),
    }
)
def test_the_failure_that_follows_its_content(identity, known, expected):
    followed = followed_failure(identity, known)
    assert (followed.at if followed else None) == expected


def test_a_failure_that_follows_takes_the_skills_path():
    assert followed_failure(skill(), past(shared=[entry("fail", 1, path="b")])).path == "a"


@table(
    {
        "an edit after a failure": (skill(), past(entry("fail", 1, digest="D")), True),
        "after an undecided result": (skill(), past(entry("inconclusive", 1, digest="D")), True),
        "after an error": (skill(), past(entry("error", 1, digest="D")), True),
        "after a low lift that was no worse": (skill(), past(entry("fail", 1, digest="D", blocks=False)), False),
        "after a later pass": (skill(), past(entry("fail", 1, digest="D"), entry("pass", 2, digest="E")), False),
        "back to what failed": (skill(), past(OTHER_SETUP, entry("pass", 2, digest="E")), True),
        "measuring nothing clears no failure": (
            skill(),
            past(entry("fail", 1, digest="D"), entry("not_measured", 2, digest="E")),
            True,
        ),
        "but clears an error": (skill(), past(entry("error", 1, digest="D"), entry("not_measured", 2)), False),
        "a failure elsewhere": (skill(), past(shared=[OTHER_SETUP]), True),
        "another pull request's waiver": (skill(), past(entry("fail", 1), waiver(2)), True),
        "a waiver after measuring nothing": (
            skill(),
            past(entry("fail", 1, digest="D"), entry("not_measured", 2), claim=claim(started_this_run=True)),
            False,
        ),
        "its own waiver": (skill(), past(entry("fail", 1), waiver(2), claim=claim()), False),
    }
)
def test_what_stays_red_with_no_live_run(identity, known, expected):
    recalled = recall(identity, known)
    report = SkillReport(path="a", name="a", live=recalled.live, earlier=recalled.earlier, waived_by=recalled.waived_by)
    assert conclude_skill(report, EvalStatus()).blocks is expected


def test_after_an_overflow_a_skill_without_a_record_is_an_error():
    expected = Attempt(digest="C", commit="head", verdict="error", blocks=True)
    assert recall(skill(), past(overflowed=True)).earlier == (expected,)


@pytest.mark.parametrize(
    ("entries", "waived_by"),
    [([], "maintainer"), ([entry("fail", 1)], "maintainer"), ([entry("fail", 1, blocks=False)], None)],
)
def test_only_what_could_block_is_waived(entries, waived_by):
    assert recall(skill(), past(*entries, claim=claim(started_this_run=True))).waived_by == waived_by


def test_why_a_waiver_does_not_hold_reaches_the_report():
    [note] = recall(skill(), past(claim=claim("read"))).notes
    assert "no write access" in note


def test_an_attempt_has_the_lowest_gated_lift_of_its_agents():
    live = [
        result("pass", lift={"task": lift(0.5), "composite": lift(-0.5)}),
        result("fail", gate_metric="composite", lift={"composite": lift(0.25)}),
        result("error"),
    ]
    lowest = Interval(mean=0.25, low=-0.75, high=1.25)
    expected = Attempt(digest="C", commit="c1", verdict="fail", blocks=True, lift=lowest)
    assert attempt_of(entry("fail", 1, live=live)) == expected


@pytest.mark.parametrize("kind", ["pull_request", "merge_group", "push", "manual", "release", "schedule"])
def test_only_a_change_shares_failures(kind):
    assert shares_failures(kind, has_base=True) is (kind not in ("release", "schedule"))
    assert shares_failures(kind, has_base=False) is (kind == "pull_request")
