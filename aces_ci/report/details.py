"""What is said about a skill below its verdict, as tables and lists that each form escapes and lays out."""

from collections.abc import Iterator
from typing import NamedTuple

from aces_ci.report import wording
from aces_ci.report.wording import ARMS, NOTHING, bounds, count, estimate, signed
from aces_ci.results.report import CaseResult, LiveResult, Routing, SkillReport, TrialSummary
from aces_ci.results.trial import METRICS

WEAK_CRITERION = 7


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]


class Topic(NamedTuple):
    title: str
    lines: list[str]


def lift_table(result: LiveResult) -> Table:
    lifts = wording.lifts(result)
    rows = [
        [
            f"`{metric}`" + " (gates)" * (metric == result.gate_metric),
            f"{lift.with_skill:.2f}",
            f"{lift.baseline:.2f}",
            signed(lift.mean),
            bounds(lift),
            bounds(lift.across_cases),
            f"{lift.wins} / {lift.ties} / {lift.losses}" if lift.wins + lift.ties + lift.losses else NOTHING,
        ]
        for metric in dict.fromkeys(["task", "composite", *METRICS, *lifts])
        if (lift := lifts.get(metric))
    ]
    return Table(["Metric", "With skill", "Baseline", "Lift", "Interval", "Across cases", "Won / tied / lost"], rows)


def arm_table(result: LiveResult) -> Table:
    solved = {} if result.verdict == "error" else result.pass_at_k
    rows = [
        [
            ARMS[arm],
            f"{solved[arm]:.0%}" if arm in solved else NOTHING,
            f"{each.tokens:,.0f}",
            wording.dollars(each.cost_usd),
            f"{each.seconds:.1f} s",
        ]
        for arm, each in result.per_trial.items()
    ]
    return Table(["Arm", f"pass@{result.rounds}", "Tokens a trial", "Cost a trial", "Time a trial"], rows)


def facts(result: LiveResult) -> Iterator[str]:
    trials = result.trials
    if result.recorded_at:
        yield f"Measured at `{result.recorded_at[:7]}`, on the same content. That run's report has the details."
    elif trials.run or trials.reused or trials.lost:
        oldest = f" (up to {wording.age(trials.oldest_reused_seconds)} old)" if trials.oldest_reused_seconds else ""
        by_arm = ", ".join(f"{n} {ARMS[arm]}" for arm, n in trials.lost_by_arm.items() if n)
        yield (
            f"{count(result.rounds, 'round')} of {count(len(result.cases), 'case')}. Trials: {trials.run:,} run, "
            f"{trials.reused:,} reused{oldest}, {trials.lost:,} lost{f' ({by_arm})' if by_arm else ''}. "
            + (f"Judge: `{result.judge}`." if result.judge else "No judge was called.")
        )
    if result.change and result.verdict != "error":
        yield (
            f"Against the previous version, on its cases: {result.change.with_skill:.2f} now and "
            f"{result.change.baseline:.2f} before, a change of {estimate(result.change)}."
        )
    if result.neighbours:
        yield f"Also visible in every arm: {', '.join(f'`{name}`' for name in result.neighbours)}."
    if result.routing and (routing := " ".join(_routing(result.routing))):
        yield routing
    yield from result.notes


def _routing(routing: Routing) -> Iterator[str]:
    if routing.recall is not None:
        yield f"Loaded in {routing.recall:.0%} of the trials that need it."
    if routing.false_trigger_rate is not None:
        yield f"Loaded in {routing.false_trigger_rate:.0%} of those that forbid it."
    if routing.chosen_instead:
        yield f"Chosen instead: {', '.join(f'`{name}` ({n})' for name, n in routing.chosen_instead.items())}."
    if routing.premium:
        yield f"Routing premium: {estimate(routing.premium)}."
    if routing.advice:
        yield routing.advice


def is_losing(case: CaseResult) -> bool:
    return case.diagnosis is not None or (case.lift or 0) < 0


def losing_first(result: LiveResult) -> list[CaseResult]:
    return sorted(result.cases, key=lambda case: (not is_losing(case), case.lift or 0))


def case_lift(result: LiveResult, case: CaseResult) -> str:
    return NOTHING if case.lift is None or result.verdict == "error" else signed(case.lift)


def diagnosis(case: CaseResult) -> str:
    found = case.diagnosis
    return f"{found.kind.replace('_', ' ').capitalize()}. {found.detail} {found.advice}" if found else ""


def result_topics(result: LiveResult) -> list[Topic]:
    losing = [
        f"`{case.id}` ({case_lift(result, case)}): {diagnosis(case) or 'Worse with the skill.'}"
        for case in losing_first(result)
        if is_losing(case) and result.verdict != "error"
    ]
    merged = {"Cases to improve": losing}
    for case in result.cases:
        for title, lines in case_topics(case):
            merged.setdefault(title, []).extend(f"`{case.id}`: {line}" for line in lines)
    return _filled(*map(Topic._make, merged.items()))


def case_topics(case: CaseResult) -> list[Topic]:
    return _filled(
        Topic("Inputs withheld from both arms, being part of the skill", [f"`{path}`" for path in case.withheld]),
        Topic("Unfair checks, which no baseline could pass, left out of task lift", case.unfair_checks),
    )


def trial_summary(trial: TrialSummary) -> str:
    if trial.lost:
        return trial.lost
    parts = [trial.ending.replace("_", " ").capitalize(), f"{trial.seconds:.1f} s", count(trial.usage.tokens, "token")]
    if trial.grade and trial.grade.loaded_skills is not None:
        parts.append(f"loaded {', '.join(f'`{name}`' for name in trial.grade.loaded_skills) or 'no skill'}")
    return " · ".join(parts + [f"reused, {wording.age(trial.age_seconds)} old"] * trial.reused)


def skill_topics(skill: SkillReport, brief: bool = True) -> list[Topic]:
    """The structure score's reasons repeat the findings, so a `brief` form has them only where the scan blocks."""
    explain = not brief or any(finding.blocks for finding in skill.findings)
    earlier = [
        f"`{attempt.commit[:7]}`: {wording.STATES[attempt.verdict].label}"
        + (f", lift {estimate(attempt.lift)}" if attempt.lift and attempt.verdict != "error" else "")
        + (", on this same content" if attempt.digest == skill.digest else "")
        for attempt in reversed(skill.earlier)
    ]
    advice = [
        f"{each.name} ({each.score}/10): {each.reason}" + (f" Try: {each.rewrite}" if each.rewrite else "")
        for each in sorted(skill.scores.rubric_criteria, key=lambda each: each.score)
        if each.score < WEAK_CRITERION or each.rewrite
    ]
    judge = f", from `{skill.scores.rubric_judge}`" if skill.scores.rubric_judge else ""
    return _filled(
        Topic("Earlier attempts, newest first", earlier),
        Topic("What lowered the structure score", skill.scores.structure_reasons if explain else []),
        Topic(f"Rubric advice{judge}", advice),
    )


def notices(skill: SkillReport) -> list[str]:
    """What a reviewer must see without unfolding anything."""
    said = wording.reasons(skill) if skill.blocks or skill.verdict not in ("pass", "scans_only", "removed") else []
    if skill.waived_by and not any(skill.waived_by in reason for reason in said):
        said.append(f"Waived by `{skill.waived_by}`, until the skill changes.")
    if not skill.blocks and (blocked := sum(attempt.blocks for attempt in skill.earlier)):
        said.append(f"Blocked in {count(blocked, 'earlier attempt')}.")
    return said + [f"Evals changed: {change}" for change in skill.eval_changes]


def scan_summary(skill: SkillReport) -> str:
    scores = {"Structure": skill.scores.structure, "Rubric": skill.scores.rubric}
    parts = [f"{name} {wording.score(value)}/100." for name, value in scores.items() if value is not None]
    parts += [f"Findings: {wording.finding_counts(skill.findings)}."] * bool(parts or skill.findings)
    return " ".join(parts + [f"Moved from `{skill.moved_from}`."] * bool(skill.moved_from))


def _filled(*topics: Topic) -> list[Topic]:
    return [topic for topic in topics if topic.lines]
