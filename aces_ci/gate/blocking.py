"""What blocks: from a skill's findings, live results and history to its verdict, and from those to the report's."""

from typing import NamedTuple

from aces_ci.results.report import Report, SkillReport, SkillVerdict

WORST_FIRST = ("fail", "error", "inconclusive", "not_measured", "pass")
FEWEST_FOR_A_CATALOG = 3


class Standing(NamedTuple):
    """What is known of a skill without running it. The defaults suit a plain scan."""

    has_evals: bool = True
    has_suite: bool = False
    lost_its_evals: bool = False
    problem: str | None = None
    opted_out: str | None = None
    require_live: bool = False


def conclude_skill(skill: SkillReport, standing: Standing) -> None:
    skill.verdict, skill.blocks, reason = _live_standing(skill, standing)
    skill.reasons = [reason] if reason else []
    if broken := {finding.rule for finding in skill.findings if finding.blocks}:
        unscored = broken == {"low-rubric-score"} and skill.scores.rubric is None  # the judge's failure
        skill.verdict, skill.blocks = "error" if unscored and skill.verdict != "fail" else "fail", True


def conclude(report: Report) -> None:
    blocking = {skill.verdict for skill in report.skills if skill.blocks}
    undecided = any(skill.verdict == "inconclusive" for skill in report.skills)
    if blocking - {"error", "inconclusive"}:
        report.verdict = "fail"
    else:
        report.verdict = "error" if "error" in blocking else "inconclusive" if undecided else "pass"
    # A catalog has one lift per skill, whatever the number of agents.
    lifts = [[r.lift[r.gate_metric].mean for r in skill.live if r.gate_metric in r.lift] for skill in report.skills]
    means = [sum(values) / len(values) for values in lifts if values]
    if len(means) >= FEWEST_FOR_A_CATALOG:
        from aces_ci.gate.intervals import bootstrap_mean

        report.catalog = bootstrap_mean(means)


def _live_standing(skill: SkillReport, standing: Standing) -> tuple[SkillVerdict, bool, str | None]:
    if skill.status == "removed":
        return "removed", False, None
    if skill.waived_by:
        return "waived", False, None
    if standing.lost_its_evals:
        remedy = standing.problem or "Restore them, or ask a maintainer for a waiver."
        return "fail", True, f"It had evals that measure lift, and now has none that can be used. {remedy}"
    if standing.opted_out:
        return "not_measured", False, f"Live runs are off for this skill: {standing.opted_out}"
    if measured := [result for result in skill.live if result.verdict != "not_measured"]:
        worst = min(measured, key=lambda result: (not result.blocks, WORST_FIRST.index(result.verdict)))
        return worst.verdict, worst.blocks, None
    attempts = skill.earlier
    if skill.live or (attempts and attempts[-1].verdict == "not_measured"):
        # A run that ended with nothing to measure clears an error, but no failure.
        attempts = [attempt for attempt in attempts if attempt.verdict not in ("error", "not_measured")]
    if attempts and (last := attempts[-1]).blocks:
        stays = "It stays red until a live run passes, it is waived, or the change is reverted."
        return last.verdict, True, f"Its live run at {last.commit[:7]} ended in `{last.verdict}`. {stays}"
    required = " `require-live` is set." if standing.require_live else ""
    if not standing.has_evals:
        remedy = f"It has no evals that measure lift. Write some with `aces-ci generate {skill.path}`."
        if standing.has_suite:
            remedy = f"Its cases have nothing that both arms can earn. See `aces-ci cases {skill.path}`."
        return "not_measured", standing.require_live, remedy + required
    return "scans_only", standing.require_live, required and f"It has no live verdict.{required} Ask for a live run."
