"""A report's verdict, from those of its skills."""

import random
from statistics import fmean, quantiles

from aces_ci.results.report import Interval, Report, SkillReport, Verdict

FEWEST_FOR_A_CATALOG = 3
BOOTSTRAP_SAMPLES = 2000


def conclude_report(report: Report, unexamined: bool = False) -> Report:
    """Gives the report with its verdict. `unexamined` says that something which could block was out of sight."""
    verdict = _verdict(report.skills, unexamined)
    return report.model_copy(update={"verdict": verdict, "catalog": _catalog_lift(report.skills)})


def _verdict(skills: list[SkillReport], unexamined: bool) -> Verdict:
    blocking = {skill.verdict for skill in skills if skill.blocks}
    if blocking - {"error", "inconclusive"}:
        return "fail"
    if "error" in blocking or unexamined:
        return "error"
    if any(map(_undecided, skills)):
        return "inconclusive"
    return "pass"


def _undecided(skill: SkillReport) -> bool:
    """An edit that is no worse has had its question answered, whatever its lift."""
    excused = not skill.blocks and any(result.no_worse for result in skill.live)
    return skill.verdict == "inconclusive" and not excused


def _catalog_lift(skills: list[SkillReport]) -> Interval | None:
    """Takes the mean lift over skills. Each counts once, whatever the number of agents."""
    means = []
    for skill in skills:
        lifts = [result.lift[result.gate_metric].mean for result in skill.live if result.gate_metric in result.lift]
        if lifts:
            means.append(fmean(lifts))
    if len(means) < FEWEST_FOR_A_CATALOG:
        return None
    return bootstrap_mean(means)


def bootstrap_mean(values: list[float]) -> Interval:
    """Gives a 95% percentile interval. It is seeded and sorted, so the same values always give the same one."""
    ordered, generator = sorted(values), random.Random(0)
    means = [fmean(generator.choices(ordered, k=len(ordered))) for _ in range(BOOTSTRAP_SAMPLES)]
    low, *_, high = quantiles(means, n=40)
    return Interval(mean=fmean(ordered), low=low, high=high)
