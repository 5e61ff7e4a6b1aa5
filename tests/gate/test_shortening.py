from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.gate.history import recall
from aces_ci.gate.shortening import ever_shorter
from aces_ci.gate.skill import EvalStatus, conclude_skill
from aces_ci.results.ledger import Ledger
from aces_ci.results.report import CaseResult, Lift, SkillReport
from tests.gate.ledgers import entry, lift, past, result, skill, waiver

OLD_PASS, OLD_FAILURE = entry("pass", 1, digest="A"), entry("fail", 2, digest="B")
PASS, FAILURE, WAIVER = entry("pass", 3, path="b"), entry("fail", 4), waiver(5)
LEDGER = Ledger(entries=[OLD_PASS, OLD_FAILURE, PASS, FAILURE, WAIVER], reviews={"0": "Good."})


def forms(*entries):
    return list(ever_shorter(Ledger(entries=list(entries))))


def stages(describe):
    """The distinct descriptions of LEDGER's forms, in order."""
    return list(dict.fromkeys(describe(form) for form in ever_shorter(LEDGER)))


def test_reviews_go_first():
    whole, second, *_ = ever_shorter(LEDGER)
    assert whole == LEDGER
    assert second == Ledger(entries=LEDGER.entries)


def test_then_detail_but_no_flag_or_number():
    gated = Lift(mean=0.12345, low=0.1, high=0.2, with_skill=0.5, baseline=0.4, wins=3)
    flags = {"blocks": False, "no_worse": True, "threshold": 0.25, "rounds": 3}
    cases = [CaseResult(id="1", prompt="Go.", activation="expected")]
    detailed = result("fail", lift={"task": gated, "composite": lift(1)}, cases=cases, reasons=["Why."], **flags)
    _, _, third, *_ = forms(entry("fail", 1, live=[detailed]))
    rounded = Lift(mean=0.123, low=0.1, high=0.2, with_skill=0.5, baseline=0.4)
    assert third.entries == [entry("fail", 1, live=[result("fail", lift={"task": rounded}, **flags)])]


def test_then_superseded_attempts_and_passes_are_cut_down_before_failures():
    whole = stages(lambda form: tuple(each.at for each in form.entries if each.live))
    assert whole == [(1, 2, 3, 4), (2, 3, 4), (3, 4), (4,), ()]


def test_an_entry_that_is_cut_down_keeps_its_verdict():
    [stub] = next(form.entries for form in forms(entry("fail", 1, commit="c" * 40)) if not form.entries[0].live)
    assert stub == entry("fail", 1, digest="", setup="", live=[], commit="c" * 7)


def test_a_waiver_is_never_cut_down():
    assert stages(lambda form: tuple(each.digest for each in form.entries if each.labelling)) == [("C",), ()]


def test_then_passes_are_dropped_before_any_blocked_attempt():
    kept = stages(lambda form: tuple(each.at for each in form.entries))
    assert kept == [(1, 2, 3, 4, 5), (2, 3, 4, 5), (2, 4, 5), (2, 4), (4,), ()]


def test_only_the_loss_of_a_blocked_attempt_is_an_overflow():
    for form in ever_shorter(LEDGER):
        assert form.overflowed is (sum(each.blocks for each in form.entries) < 2)


def test_an_earlier_overflow_is_kept():
    assert all(form.overflowed for form in ever_shorter(Ledger(entries=[PASS], overflowed=True)))


def test_it_shrinks_a_tenth_at_a_time():
    sizes = [len(form.entries) for form in forms(*(entry("pass", at) for at in range(100)))]
    assert sizes[-11:] == list(range(100, -1, -10))


def blocks(ledger, path):
    recalled = recall(skill(path=path, digest="new"), past(*ledger.entries, paths="ab", overflowed=ledger.overflowed))
    return conclude_skill(SkillReport(path=path, name=path, earlier=recalled.earlier), EvalStatus()).blocks


RUNS = st.tuples(st.sampled_from("ab"), st.sampled_from(["pass", "fail", "inconclusive", "error", "not_measured"]))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(RUNS, max_size=6))
def test_no_form_turns_a_red_skill_green(runs):
    whole, *shorter = forms(*(entry(verdict, at, path=path, digest=str(at)) for at, (path, verdict) in enumerate(runs)))
    if blocks(whole, "a"):
        assert all(blocks(form, "a") for form in shorter)
