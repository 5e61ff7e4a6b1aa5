"""What is said about a skill below its verdict, as tables and lists that each form escapes and lays out."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from aces_ci.report import wording
from aces_ci.report.escape import clip, closed_spans, shell_word
from aces_ci.report.rounds import chose_wrongly
from aces_ci.report.wording import ARMS, NOTHING, bounds, count, estimate, label, quoted, signed
from aces_ci.results.report import (
    ArmCost,
    Attempt,
    CaseResult,
    Criterion,
    Interval,
    Lift,
    LiveResult,
    Routing,
    SkillReport,
    TrialCounts,
    TrialSummary,
)
from aces_ci.results.trial import METRICS, Arm, Ending

WEAK_CRITERION = 7
MOST_EVAL_CHANGES = 4
LONGEST_REMARK = 600
"""Leaves room on a line for the command that follows."""


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]

    def without_empty_columns(self) -> "Table":
        used = [index for index in range(len(self.head)) if any(row[index] != NOTHING for row in self.rows)]
        return Table([self.head[index] for index in used], [[row[index] for index in used] for row in self.rows])


class Topic(NamedTuple):
    title: str
    lines: list[str]


def lift_table(result: LiveResult) -> Table:
    lifts = wording.lifts(result)
    metrics = dict.fromkeys(["task", "composite", *METRICS, *lifts])
    rows = [_lift_row(metric, lifts[metric], result.gate_metric) for metric in metrics if metric in lifts]
    return Table(
        ["Metric", "Lift", "Interval", "With skill", "Baseline", "Across cases", "Cases won / tied / lost"], rows
    )


def _lift_row(metric: str, lift: Lift, gate_metric: str) -> list[str]:
    compared_cases = lift.wins + lift.ties + lift.losses
    return [
        f"`{metric}` (gates)" if metric == gate_metric else f"`{metric}`",
        signed(lift.mean),
        bounds(lift),
        f"{lift.with_skill:.2f}",
        f"{lift.baseline:.2f}",
        bounds(lift.across_cases),
        f"{lift.wins} / {lift.ties} / {lift.losses}" if compared_cases else NOTHING,
    ]


def arm_table(result: LiveResult) -> Table:
    """Gives a row for each arm that had trials, even if all of them were lost."""
    trials = result.trials
    arms = {*result.per_trial, *trials.endings, *(arm for arm, lost in trials.lost_by_arm.items() if lost)}
    solved = {} if result.verdict == "error" else result.pass_at_k
    rows = [
        [
            ARMS[arm],
            f"{solved[arm]:.0%}" if arm in solved else NOTHING,
            *_cost_cells(result.per_trial.get(arm)),
            _endings(trials, arm),
        ]
        for arm in ARMS
        if arm in arms
    ]
    costs = ["Words an answer", "Tokens a trial", "Cost a trial", "Time a trial"]
    return Table(
        ["Arm", f"Ever solved, pass@{result.rounds}", *costs, "How trials ended"], rows
    ).without_empty_columns()


def _cost_cells(cost: ArmCost | None) -> list[str]:
    if cost is None:
        return [NOTHING, NOTHING, NOTHING, NOTHING]
    words = NOTHING if cost.answer_words is None else f"{cost.answer_words:,.0f}"
    return [words, f"{cost.tokens:,.0f}", wording.dollars(cost.cost_usd), f"{cost.seconds:.1f} s"]


def _endings(trials: TrialCounts, arm: Arm) -> str:
    graded = trials.endings.get(arm, {})
    parts = [f"{graded[ending]:,} {label(ending)}" for ending in get_args(Ending) if graded.get(ending)]
    if lost := trials.lost_by_arm.get(arm):
        parts.append(f"{lost:,} lost")
    return ", ".join(parts) or NOTHING


def unfinished_trials(result: LiveResult) -> int:
    """Counts the graded trials that ran into a limit."""
    by_arm = result.trials.endings.values()
    return sum(number for endings in by_arm for ending, number in endings.items() if ending != "finished")


def facts(result: LiveResult) -> Iterator[str]:
    """Says how a result was measured, one line for each fact."""
    trials = result.trials
    if result.recorded_at:
        yield f"Measured at `{result.recorded_at[:7]}`, on the same content. That run's report has the details."
    elif trials.run or trials.reused or trials.lost:
        yield _trial_counts(result)
    if result.change and result.verdict != "error":
        yield (
            f"Against the previous version, on its cases: {result.change.with_skill:.2f} now and "
            f"{result.change.baseline:.2f} before, a change of {estimate(result.change)}."
        )
    if result.neighbours:
        yield f"Also visible in every arm: {quoted(result.neighbours)}."
    if said := triggers(result):
        yield said
    yield from result.notes


def _trial_counts(result: LiveResult) -> str:
    trials = result.trials
    reused = f"{trials.reused:,} reused"
    if trials.oldest_reused_seconds:
        reused += f" (up to {wording.age(trials.oldest_reused_seconds)} old)"
    lost = f"{trials.lost:,} lost"
    if by_arm := [f"{number} {ARMS[arm]}" for arm, number in trials.lost_by_arm.items() if number]:
        lost += f" ({', '.join(by_arm)})"
    judge = f"Judge: `{result.judge}`." if result.judge else "No judge was called."
    size = f"{count(result.rounds, 'round')} of {count(len(result.cases), 'case')}"
    return f"{size}. Trials: {trials.run:,} run, {reused}, {lost}. {judge}"


def triggers(result: LiveResult) -> str:
    """Says how often agents chose the skill, rightly and wrongly."""
    return " ".join(_routing(result.routing)) if result.routing else ""


def _routing(routing: Routing) -> Iterator[str]:
    if routing.recall is not None:
        yield f"Loaded in {routing.recall:.0%} of the trials that need it{_rate_bounds(routing.recall_interval)}."
    if routing.false_trigger_rate is not None:
        interval = _rate_bounds(routing.false_trigger_interval)
        yield f"Loaded in {routing.false_trigger_rate:.0%} of those that forbid it{interval}."
    if routing.chosen_instead:
        yield f"Chosen instead: {', '.join(f'`{name}` ({n})' for name, n in routing.chosen_instead.items())}."
    if routing.premium:
        yield f"Routing premium: {estimate(routing.premium)}."
    if routing.advice:
        yield routing.advice


def _rate_bounds(interval: Interval | None) -> str:
    return f" ({interval.low:.0%} to {interval.high:.0%})" if interval else ""


def is_losing(case: CaseResult) -> bool:
    return case.diagnosis is not None or (case.lift or 0) < 0


def losing_first(result: LiveResult) -> list[CaseResult]:
    return sorted(result.cases, key=lambda case: (not is_losing(case), min(case.change or 0, 0), case.lift or 0))


def losing_cases(result: LiveResult) -> list[CaseResult]:
    """Lists the cases to improve, worst first. An `error` has none."""
    if result.verdict == "error":
        return []
    return [case for case in losing_first(result) if is_losing(case)]


def case_lift(result: LiveResult, case: CaseResult) -> str:
    return NOTHING if case.lift is None or result.verdict == "error" else signed(case.lift)


def case_change(result: LiveResult, case: CaseResult) -> str:
    return NOTHING if case.change is None or result.verdict == "error" else signed(case.change)


def show_command(skill_path: str, case: CaseResult) -> str:
    """Gives the command that prints a case's trials."""
    arguments = [skill_path, case.id]
    if any(argument.startswith("-") for argument in arguments):
        arguments.insert(0, "--")
    return f"aces-ci show {' '.join(map(shell_word, arguments))}"


def _case_change(case: CaseResult) -> str:
    return f", {signed(case.change)} against the previous version" if case.change else ""


def diagnosis(case: CaseResult) -> str:
    found = case.diagnosis
    return f"{label(found.kind).capitalize()}. {found.detail} {found.advice}" if found else ""


def _losing_line(result: LiveResult, case: CaseResult) -> str:
    scores = f"lift {case_lift(result, case)}{_case_change(case)}"
    return f"`{case.id}` ({scores}): {diagnosis(case) or 'Worse with the skill.'}"


def _mishaps(case: CaseResult, skill_name: str) -> str:
    """Counts the trials that went wrong with the skill, and those that were lost."""
    said = _failures(case, skill_name)
    if reasons := [trial.lost for trial in case.trials if trial.lost]:
        said += f" {count(len(reasons), 'trial')} lost: {reasons[0]}"
    return said.strip()


def _failures(case: CaseResult, skill_name: str) -> str:
    graded = [trial for trial in case.trials if trial.arm == "with_skill" and trial.grade]
    if wrong := sum(chose_wrongly(trial, case, skill_name) for trial in graded):
        choice = "Loaded" if case.activation == "forbidden" else "Not loaded"
        return f"{choice} in {wrong} of {count(len(graded), 'trial')}."
    if failed := sum(map(_has_failed, graded)):
        return f"Failed {failed} of {count(len(graded), 'trial')} with the skill."
    return ""


def _has_failed(trial: TrialSummary) -> bool:
    missed_a_check = trial.grade is not None and any(check.passed is False for check in trial.grade.checks)
    return missed_a_check or trial.ending != "finished" or trial.score("task") == 0 or bool(trial.critical_events)


def _trial_topics(result: LiveResult, skill: SkillReport) -> dict[str, list[str]]:
    """Lists the cases whose trials are worth reading, each with the command that shows them."""

    def with_command(line: str, case: CaseResult) -> str:
        return f"{closed_spans(clip(line, LONGEST_REMARK))} See `{show_command(skill.path, case)}`"

    losing = {case.id: case for case in losing_cases(result)}
    mishaps = [(case, _mishaps(case, skill.name)) for case in result.cases if case.id not in losing]
    return {
        "Cases to improve": [with_command(_losing_line(result, case), case) for case in losing.values()],
        "Lost and failed trials": [with_command(f"`{case.id}`: {said}", case) for case, said in mishaps if said],
    }


def result_topics(result: LiveResult, skill: SkillReport) -> list[Topic]:
    """Gathers what is said about a result's cases under shared titles."""
    by_title = _trial_topics(result, skill)
    for case in result.cases:
        for title, lines in case_topics(case):
            by_title.setdefault(title, []).extend(f"`{case.id}`: {line}" for line in lines)
    return [Topic(title, lines) for title, lines in by_title.items() if lines]


def case_topics(case: CaseResult) -> list[Topic]:
    return _filled(
        Topic("Inputs withheld from both arms, being part of the skill", [f"`{path}`" for path in case.withheld]),
        Topic("Unfair checks, which no baseline could pass, left out of task lift", case.unfair_checks),
    )


def trial_summary(trial: TrialSummary) -> str:
    if trial.lost:
        return trial.lost
    parts = [label(trial.ending).capitalize(), f"{trial.seconds:.1f} s", count(trial.usage.tokens, "token")]
    if trial.grade and trial.grade.loaded_skills is not None:
        parts.append(f"loaded {quoted(trial.grade.loaded_skills) or 'no skill'}")
    if trial.reused:
        parts.append(f"reused, {wording.age(trial.age_seconds)} old")
    return " · ".join(parts)


def skill_topics(skill: SkillReport, brief: bool = True) -> list[Topic]:
    """Lists a skill's earlier attempts and what its scores suggest.

    The structure score's reasons repeat the findings, so a `brief` form has them only where that score blocks.
    """
    scores = skill.scores
    explain = not brief or any(finding.rule == "low-structure-score" for finding in skill.findings)
    earlier = [_earlier_attempt(attempt, skill.digest) for attempt in reversed(skill.earlier)]
    judge = f", from `{scores.rubric_judge}`" if scores.rubric_judge else ""
    return _filled(
        Topic("Changes to its evals", skill.eval_changes if len(skill.eval_changes) > MOST_EVAL_CHANGES else []),
        Topic("Earlier attempts, newest first", earlier),
        Topic("What lowered the structure score", scores.structure_reasons if explain else []),
        Topic(f"Rubric advice{judge}", list(_rubric_advice(scores.rubric_criteria))),
    )


def _earlier_attempt(attempt: Attempt, current_digest: str) -> str:
    line = f"`{attempt.commit[:7]}`: {wording.STATES[attempt.verdict].label}"
    if attempt.lift and attempt.verdict != "error":
        line += f", lift {estimate(attempt.lift)}"
    if attempt.digest == current_digest:
        line += ", on this same content"
    return line


def _rubric_advice(criteria: list[Criterion]) -> Iterator[str]:
    for criterion in sorted(criteria, key=lambda each: each.score):
        line = f"{criterion.name} ({criterion.score}/10): {criterion.reason}"
        if criterion.rewrite:
            yield f"{line} Try: {criterion.rewrite}"
        elif criterion.score < WEAK_CRITERION:
            yield line


def notices(skill: SkillReport) -> list[str]:
    """Lists what a reviewer must see without unfolding anything."""
    said = _explanation(skill)
    if skill.waived_by and not any(skill.waived_by in reason for reason in said):
        said.append(f"Waived by `{skill.waived_by}`, until the skill changes.")
    if not skill.blocks and (blocked := sum(attempt.blocks for attempt in skill.earlier)):
        said.append(f"Blocked in {count(blocked, 'earlier attempt')}.")
    if skill.eval_changes:
        said.append(_eval_changes(skill.eval_changes))
    return said


def _explanation(skill: SkillReport) -> list[str]:
    """Explains any verdict but a plain pass. Where a run only tested triggers, their rates are its result."""
    if skill.verdict == "pass" and not skill.blocks:
        return []
    rates = [triggers(result) for result in skill.live if wording.tests_only_triggers(result)]
    if wording.state(skill) == wording.STATES["triggers_only"]:
        return [*rates, "Its cases only test triggering, so there is no lift."]
    return [*rates, *wording.reasons(skill)]


def _eval_changes(changes: list[str]) -> str:
    line = f"Evals changed: {' '.join(clip(change, 200) for change in changes[:MOST_EVAL_CHANGES])}"
    if len(changes) > MOST_EVAL_CHANGES:
        line += f" And {count(len(changes) - MOST_EVAL_CHANGES, 'more change')}."
    return line


def for_any_skill(line: str, skill: SkillReport) -> str:
    """Puts SKILL for the path that ends a command, so that skills which get the same advice can share it."""
    return line.replace(f" {skill.path}`", " SKILL`")


def scan_summary(skill: SkillReport) -> str:
    scores = {"Structure": skill.scores.structure, "Rubric": skill.scores.rubric}
    parts = [f"{name} {wording.score(value)}/100." for name, value in scores.items() if value is not None]
    if parts or skill.findings:
        parts.append(f"Findings: {wording.finding_counts(skill.findings)}.")
    if skill.moved_from:
        parts.append(f"Moved from `{skill.moved_from}`.")
    return " ".join(parts)


def _filled(*topics: Topic) -> list[Topic]:
    return [topic for topic in topics if topic.lines]
