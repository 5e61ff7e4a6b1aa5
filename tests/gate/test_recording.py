import pytest

from aces_ci.gate.recording import entries_to_share, merge, new_entries, start_entry, verdict_entry
from aces_ci.results.ledger import Ledger
from aces_ci.results.report import CaseResult, Report, SkillReport, TrialSummary
from aces_ci.results.trial import Usage
from tests.gate.ledgers import claim, entry, past, result, skill, waiver

CASE = CaseResult(id="1", prompt="x" * 201, activation="expected", trials=[TrialSummary(arm="baseline", round=1)])


def reported(*live, **fields):
    return SkillReport(path="a", name="a", digest="C", setup="S", live=list(live), **fields)


ROWS = {
    "a pass": ([result("pass")], "pass", False),
    "a failure": ([result("fail")], "fail", True),
    "undecided, and blocking": ([result("inconclusive")], "inconclusive", True),
    "undecided on a release": ([result("inconclusive", blocks=False)], "inconclusive", False),
    "low, but no worse": ([result("fail", blocks=False)], "fail", False),
    "one agent's failure": ([result("pass"), result("fail")], "fail", True),
    "a failure beside an error": ([result("error"), result("fail")], "fail", True),
    "an error beside a pass": ([result("pass"), result("error")], "error", True),
    "an error beside a blocking inconclusive": ([result("inconclusive"), result("error")], "error", True),
    "an error beside a failure that does not block": ([result("fail", blocks=False), result("error")], "error", True),
    "what blocks speaks": ([result("fail", blocks=False), result("inconclusive")], "inconclusive", True),
}


@pytest.mark.parametrize(("live", "verdict", "blocks"), ROWS.values(), ids=ROWS)
def test_what_a_live_run_is_recorded_as(live, verdict, blocks):
    kept = [] if verdict == "error" else live
    assert verdict_entry(reported(*live), "c1", 1) == entry(verdict, 1, blocks=blocks, live=kept)


def test_a_result_is_recorded_without_its_trials_or_spending():
    measured = result("pass", cases=[CASE], spent=Usage(input_tokens=5), no_worse=True, reasons=["Why."])
    case = CaseResult(id="1", prompt="x" * 200, activation="expected")
    [kept] = verdict_entry(reported(measured), "c1", 1).live
    assert kept == result("pass", cases=[case], no_worse=True, reasons=["Why."])


def test_a_start_is_an_error_until_its_verdict_comes():
    assert start_entry(skill(), "c1", 1) == entry("error", 1, setup="")


NEW_CLAIM = claim(started_this_run=True)
WAIVED = reported(waived_by="maintainer")
NEW_ENTRIES = {
    "a verdict": (reported(result("fail")), past(), [entry("fail", 5, commit="head")]),
    "a verdict beside the label": (reported(result("pass")), past(claim=NEW_CLAIM), [entry("pass", 5, commit="head")]),
    "scans only": (reported(), past(), []),
    "a recalled verdict": (reported(result("fail", recorded_at="c1")), past(), []),
    "a new waiver": (WAIVED, past(claim=NEW_CLAIM), [waiver(5, commit="head")]),
    "a recorded waiver": (WAIVED, past(waiver(1), claim=NEW_CLAIM), []),
    "a failure that followed": (reported(), past(shared=[entry("fail", 1, path="b")]), [entry("fail", 1)]),
    "an outdated run's refusal": (reported(result("error")), past(outdated=True), []),
    "a blind run's refusal": (reported(result("error")), past(unreadable="Down."), []),
}


@pytest.mark.parametrize(("report", "known", "expected"), NEW_ENTRIES.values(), ids=NEW_ENTRIES)
def test_what_a_run_adds(report, known, expected):
    assert new_entries(Report(skills=[report]), [skill()], known, 5) == expected


SHARED = {
    "a failure": ([entry("fail", 1)], [], [1]),
    "an undecided result that blocks": ([entry("inconclusive", 1)], [], [1]),
    "not one that does not block": ([entry("fail", 1, blocks=False)], [], []),
    "not an error or a waiver": ([entry("error", 2), waiver(3)], [entry("fail", 1)], []),
    "not a pass after an error": ([entry("error", 1), entry("pass", 2)], [], []),
    "not twice": ([entry("fail", 1)], [entry("fail", 1, path="b")], []),
    "another skill of the same run": ([entry("fail", 1, digest="D")], [entry("fail", 1)], [1]),
    "a pass that mends a shared failure": ([entry("pass", 2, setup="T")], [entry("fail", 1)], [2]),
    "a pass that mends its own": ([entry("fail", 1), entry("pass", 2, setup="T")], [], [1, 2]),
    "not a pass on other content": ([entry("pass", 2, digest="D")], [entry("fail", 1)], []),
    "measuring nothing mends nothing": ([entry("not_measured", 2, setup="T")], [entry("fail", 1)], []),
}


@pytest.mark.parametrize(("own", "shared", "expected"), SHARED.values(), ids=SHARED)
def test_what_is_shared_with_the_repository(own, shared, expected):
    assert [each.at for each in entries_to_share(Ledger(entries=own), Ledger(entries=shared))] == expected


def test_a_shared_failure_has_its_reasons_and_no_cases():
    own = entry("fail", 1, live=[result("fail", cases=[CASE], reasons=["Why."])])
    [shared] = entries_to_share(Ledger(entries=[own]), Ledger())
    assert shared.live == [result("fail", reasons=["Why."])]


STUB = entry("fail", 1, digest="", live=[])
OF_B = entry("fail", 1, path="b")
MERGES = {
    "oldest first": ([entry("pass", 1)], [entry("fail", 2)], [entry("pass", 1), entry("fail", 2)]),
    "one copy": ([entry("fail", 1)], [entry("fail", 1)], [entry("fail", 1)]),
    "two skills of one run": ([entry("fail", 1)], [OF_B], [OF_B, entry("fail", 1)]),
    "their whole copy": ([STUB], [entry("fail", 1)], [entry("fail", 1)]),
    "our whole copy": ([entry("fail", 1)], [STUB], [entry("fail", 1)]),
    "a verdict replaces an error": ([entry("pass", 2)], [entry("error", 1)], [entry("pass", 2)]),
    "so does another error": ([entry("error", 2)], [entry("error", 1)], [entry("error", 2)]),
    "a waiver does not": ([waiver(2)], [entry("error", 1)], [entry("error", 1), waiver(2)]),
    "nor does other content": (
        [entry("pass", 2, digest="D")],
        [entry("error", 1)],
        [entry("error", 1), entry("pass", 2, digest="D")],
    ),
}


@pytest.mark.parametrize(("ours", "theirs", "expected"), MERGES.values(), ids=MERGES)
def test_how_entries_are_merged(ours, theirs, expected):
    assert merge(Ledger(entries=ours), Ledger(entries=theirs)).entries == expected


def test_the_last_20_reviews_are_kept():
    older = Ledger(reviews={str(number): "old" for number in range(20)})
    assert list(merge(Ledger(reviews={"20": "new"}), older).reviews) == [str(number) for number in range(1, 21)]


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize("theirs", [False, True])
def test_an_overflow_is_never_forgotten(ours, theirs):
    merged = merge(Ledger(overflowed=ours, commit="ours"), Ledger(overflowed=theirs, commit="theirs"))
    assert merged == Ledger(overflowed=ours or theirs, commit="ours")
