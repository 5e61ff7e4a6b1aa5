import pytest

from aces_ci.gate.report import bootstrap_mean, conclude_report
from aces_ci.results.report import Interval, Report, SkillReport
from tests.gate.ledgers import lift, result


def skill(verdict, blocks=True, live=()):
    return SkillReport(path="a", name="a", verdict=verdict, blocks=blocks, live=live)


def lifted(*means):
    return skill("pass", blocks=False, live=[result("pass", lift={"task": lift(mean)}) for mean in means])


NO_WORSE = [result("inconclusive", blocks=False, no_worse=True)]


@pytest.mark.parametrize(
    ("skills", "verdict"),
    [
        ([], "pass"),
        ([skill("pass", False), skill("not_measured", False), skill("waived", False), skill("fail", False)], "pass"),
        ([skill("inconclusive", False, NO_WORSE)], "pass"),
        ([skill("inconclusive", True, NO_WORSE)], "inconclusive"),
        ([skill("inconclusive", False, [result("inconclusive", blocks=False)])], "inconclusive"),
        ([skill("pass", False), skill("inconclusive")], "inconclusive"),
        ([skill("inconclusive"), skill("error")], "error"),
        ([skill("error"), skill("fail")], "fail"),
        ([skill("scans_only")], "fail"),
        ([skill("not_measured")], "fail"),
    ],
)
def test_the_worst_skill_speaks_for_the_report(skills, verdict):
    assert conclude_report(Report(skills=skills, verdict="error")).verdict == verdict


@pytest.mark.parametrize(("skills", "verdict"), [([], "error"), ([skill("fail")], "fail")])
def test_nothing_passes_while_something_is_out_of_sight(skills, verdict):
    assert conclude_report(Report(skills=skills), unexamined=True).verdict == verdict


def test_the_catalog_counts_each_skill_once():
    report = conclude_report(Report(skills=[lifted(0.2, 0.4, 0.9), lifted(0.1), lifted(0.3)]))
    assert report.catalog.mean == pytest.approx(0.3)


def test_a_catalog_needs_three_measured_skills():
    report = Report(skills=[lifted(0.1), lifted(0.2), skill("error", live=[result("error")])])
    assert conclude_report(report).catalog is None


def test_the_bootstrap_matches_the_binomial_distribution():
    # Of 10 fair tosses, 1.1% have at most one head and 5.5% at most two.
    assert bootstrap_mean([0, 1] * 5) == Interval(mean=0.5, low=0.2, high=0.8)


def test_the_bootstrap_is_repeatable():
    values = [0.1, 0.53, 0.317, 0.2, 0.771]
    assert bootstrap_mean(values) == bootstrap_mean(values[::-1])
