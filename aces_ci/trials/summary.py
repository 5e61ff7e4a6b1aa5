"""From a finished experiment to its `LiveResult`."""

from collections import Counter
from statistics import fmean
from typing import get_args

import numpy as np

from aces_ci.gate.intervals import Estimate, case_means, difference, estimate
from aces_ci.grading.diagnosis import TIE, diagnose
from aces_ci.results.report import ArmCost, CaseResult, Lift, LiveResult, Routing, TrialCounts
from aces_ci.results.trial import METRICS, Arm, Grade
from aces_ci.trials.evidence import (
    SOLVED,
    blocked_hosts_note,
    graded_on,
    look_at,
    previous_differs,
    ruling_on,
    scores,
    trials_of,
)
from aces_ci.trials.experiment import Exam, Experiment

ARMS: tuple[Arm, ...] = get_args(Arm)
DESCRIPTIVE_ALPHA = 0.025


def summarise(experiments: list[Experiment], release: bool = False) -> list[LiveResult]:
    """The results of one target."""
    results = [_result(experiment, release) for experiment in experiments]
    measured = {
        (result.agent, result.model, result.workspace): (experiment, result)
        for experiment, result in zip(experiments, results, strict=True)
        if result.gate_metric in result.lift
    }
    for (agent, model, workspace), (experiment, result) in measured.items():
        isolated = measured.get((agent, model, "isolated"))
        if workspace == "group" and isolated:
            result.routing = _with_premium(result.routing or Routing(), experiment, isolated[0])
    return results


def _result(experiment: Experiment, release: bool) -> LiveResult:
    settings, ruling = experiment.settings, ruling_on(experiment, release)
    result = LiveResult(
        agent=experiment.agent_name,
        model=experiment.model_name,
        judge=experiment.judge and experiment.judge.name,
        # Only a stored run that is graded again can end before its verdict.
        verdict="inconclusive" if ruling.verdict == "continue" else ruling.verdict,
        blocks=ruling.blocks,
        reasons=ruling.reasons or ["The stored rounds do not settle it. `aces-ci run` adds more."],
        gate_metric=settings.gate.metric,
        threshold=settings.lift_threshold,
        scope=look_at(experiment).scope,
        workspace=experiment.workspace,
        neighbours=experiment.neighbours,
        rounds=experiment.rounds,
        max_rounds=settings.max_rounds or 6,
        trials=_counts(experiment),
        spent=experiment.spent,
        cases=[_case(experiment, exam, ruling.verdict != "error") for exam in experiment.exams],
        notes=[
            note for note in (*experiment.notes, blocked_hosts_note(experiment)) if note not in ("", *ruling.reasons)
        ],
    )
    if result.verdict == "error":
        return result
    present = {name for trial in trials_of(experiment.exams) if trial.grade for name in trial.grade.scores}
    ordered = dict.fromkeys(name for name in ("task", "composite", *METRICS, *sorted(present)) if name in present)
    lifts = {metric: _lift(experiment, graded_on(experiment, metric), metric, "baseline") for metric in ordered}
    result.lift = {metric: lift for metric, lift in lifts.items() if lift}
    if previous_differs(experiment):
        compared = graded_on(experiment, settings.gate.metric, with_previous=True)
        result.change = _lift(experiment, compared, settings.gate.metric, "previous")
    if solvable := graded_on(experiment, "task"):
        solved = {arm: scores(solvable, arm, "task", experiment.rounds) >= SOLVED for arm in ARMS[:2]}
        result.pass_at_k = {arm: float(table.any(axis=1).mean()) for arm, table in solved.items()}
    result.per_trial = {arm: cost for arm in ARMS if (cost := _cost(experiment, arm))}
    result.routing = _routing(experiment)
    return result


def _lift(experiment: Experiment, exams: list[Exam], metric: str, other_arm: Arm) -> Lift | None:
    own = scores(exams, "with_skill", metric, experiment.rounds)
    deltas = own - scores(exams, other_arm, metric, experiment.rounds)
    if np.isnan(deltas).all():
        return None
    look, by_case = look_at(experiment), case_means(deltas)
    estimated = estimate(deltas, look.scope)
    # The same bounds that the gate rules on: guarded where passing rests on them, plain where failing does.
    guarded = other_arm == "baseline" and metric != "control"
    interval = (
        estimated.guarded_interval(look.alpha, look.deepest_crash) if guarded else estimated.interval(look.harm_alpha)
    )
    with_skill = float(case_means(np.where(np.isnan(deltas), np.nan, own)).mean())
    return Lift(
        **interval.model_dump(),
        with_skill=with_skill,
        baseline=max(0, with_skill - interval.mean),
        across_cases=estimate(deltas, "cases").interval(DESCRIPTIVE_ALPHA) if len(by_case) > 1 else None,
        wins=int((by_case > TIE).sum()),
        ties=int((abs(by_case) <= TIE).sum()),
        losses=int((by_case < -TIE).sum()),
    )


def _counts(experiment: Experiment) -> TrialCounts:
    trials = list(trials_of(experiment.exams))
    distinct = {trial.id: trial for trial in trials if trial.id}.values()
    lost = Counter(trial.arm for trial in trials if trial.lost)
    return TrialCounts(
        run=sum(not trial.reused for trial in distinct),
        reused=sum(trial.reused for trial in distinct),
        lost=lost.total(),
        lost_by_arm=lost,
        endings={
            arm: found for arm in ARMS if (found := Counter(t.ending for t in trials if t.grade and t.arm == arm))
        },
        oldest_reused_seconds=max((trial.age_seconds for trial in distinct if trial.reused), default=None),
    )


def _case(experiment: Experiment, exam: Exam, measured: bool) -> CaseResult:
    case = exam.case
    result = CaseResult(
        id=exam.id,
        prompt=case.prompt,
        activation=case.activation,
        given=exam.given,
        withheld=list(case.withheld),
        unfair_checks=[check.text for check in case.checks if not check.fair],
        trials=sorted(exam.trials.values(), key=lambda trial: (trial.round, ARMS.index(trial.arm))),
    )
    pairs: list[tuple[Grade, Grade]] = []
    for number in range(1, experiment.rounds + 1):
        own, other = (exam.trials[arm, number].grade for arm in ARMS[:2])
        pairs += [(own, other)] if own and other else []
    if measured and pairs:
        metric = "control" if case.activation == "forbidden" else "task"
        graded = [(own.scores, other.scores) for own, other in pairs if metric in own.scores and metric in other.scores]
        result.lift = fmean(own[metric].value - other[metric].value for own, other in graded) if graded else None
        if (result.lift or 0) <= TIE:
            result.diagnosis = diagnose(case, experiment.graded_as(exam, "with_skill").bundle, pairs)
    return result


def _cost(experiment: Experiment, arm: Arm) -> ArmCost | None:
    trials = [trial for trial in trials_of(experiment.exams, arm) if trial.id]
    if not trials:
        return None
    dollars = [trial.usage.cost_usd for trial in trials if trial.usage.cost_usd is not None]
    return ArmCost(
        tokens=fmean(trial.usage.tokens for trial in trials),
        seconds=fmean(trial.seconds for trial in trials),
        cost_usd=fmean(dollars) if dollars else None,
    )


def _routing(experiment: Experiment) -> Routing | None:
    found: list[bool] = []
    misfired: list[bool] = []
    instead: Counter[str] = Counter()
    for exam in experiment.exams:
        skill = exam.version.skill
        for trial in trials_of([exam] if exam.current else [], "with_skill"):
            loaded = trial.grade.loaded_skills if trial.grade else None
            if loaded is None:
                continue
            if exam.case.activation == "forbidden":
                misfired.append(skill.bundle.name in loaded)
            elif exam.case.activation == "expected" and not skill.explicit_only:
                found.append(skill.bundle.name in loaded)
                instead.update([] if found[-1] else loaded[:1])
    if not found and not misfired:
        return None
    return Routing(
        recall=fmean(found) if found else None,
        false_trigger_rate=fmean(misfired) if misfired else None,
        chosen_instead=dict(instead.most_common()),
    )


def _with_premium(routing: Routing, group: Experiment, isolated: Experiment) -> Routing:
    def lift(experiment: Experiment) -> Estimate:
        metric = experiment.settings.gate.metric
        own, other = (scores(graded_on(experiment, metric), arm, metric, experiment.rounds) for arm in ARMS[:2])
        return estimate(own - other)

    routing.premium = difference(lift(group), lift(isolated)).interval(DESCRIPTIVE_ALPHA)
    if routing.premium.mean <= 0:
        rival = next(iter(routing.chosen_instead), None)
        routing.advice = (
            f"The agent chose `{rival}` in its place. Make the name and description say what only this skill does, "
            f"in the words that the cases use, and when `{rival}` is the better choice."
            if rival
            else "It gains nothing from having neighbours. If recall is low, put the words that users say in its "
            "name and description; otherwise its neighbours may already cover its ground."
        )
    return routing
