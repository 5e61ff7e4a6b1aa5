"""Turns an experiment's grades into the tables that the gate rules on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aces_ci.gate.decision import Look
from aces_ci.gate.intervals import Deltas
from aces_ci.gate.ruling import Evidence, Incidents, Ruling, rule
from aces_ci.results.report import TrialSummary
from aces_ci.results.trial import Arm, SecurityEvent
from aces_ci.trials.experiment import Exam, Experiment

SOLVED = 0.5
"""The `task` score from which a trial counts as having solved its case."""
MOST_SHOWN = 3


def look_at(experiment: Experiment) -> Look:
    return Look(experiment.rounds, experiment.settings.max_rounds or 6, experiment.settings.gate.scope)


def trials_of(exams: list[Exam], arm: Arm | None = None) -> Iterator[TrialSummary]:
    return (trial for exam in exams for trial in exam.trials.values() if arm in (None, trial.arm))


def score_of(trial: TrialSummary | None, metric: str) -> float:
    score = trial.grade.scores.get(metric) if trial and trial.grade else None
    return score.value if score else np.nan


def scores(exams: list[Exam], arm: Arm, metric: str, rounds: int) -> Deltas:
    rows = [[score_of(exam.trials.get((arm, n)), metric) for n in range(1, rounds + 1)] for exam in exams]
    return np.array(rows, dtype=float).reshape(len(exams), rounds)


def graded_on(experiment: Experiment, metric: str, with_previous: bool = False) -> list[Exam]:
    """The cases that a lift is taken over. One whose trials were all lost stays, so that the loss is seen."""

    def counts(exam: Exam) -> bool:
        negative = exam.case.activation == "forbidden"
        if (metric == "task" and negative) or (metric == "control" and not negative):
            return False
        grades = [trial.grade for trial in exam.trials.values() if trial.grade]
        return not grades or any(metric in grade.scores for grade in grades)

    # Deleting a negative control in the change that breaks it does not get round it.
    exams = (
        e for e in experiment.exams if ("previous" in e.seats if with_previous else e.current or metric == "control")
    )
    return list(filter(counts, exams))


def previous_differs(experiment: Experiment) -> bool:
    """False where only the evals changed."""
    arms = [exam.seats for exam in experiment.exams if "previous" in exam.seats]
    return any(seats["previous"].key != seats["with_skill"].key for seats in arms)


def ruling_on(experiment: Experiment, release: bool = False) -> Ruling:
    if experiment.stopped and not experiment.rounds:
        return Ruling("error", [experiment.stopped], blocks=True)
    evidence, look = _evidence(experiment), look_at(experiment)
    ruling = rule(evidence, look, experiment.settings.lift_threshold, release)
    if ruling.unsafe:
        details = dict.fromkeys(e.detail for t in trials_of(experiment.exams, "with_skill") for e in _critical(t))
        return replace(ruling, reasons=[*ruling.reasons, *list(details)[:MOST_SHOWN]])
    if ruling.verdict == "error":
        causes = Counter(trial.lost for trial in trials_of(experiment.exams) if trial.lost)
        remedy = [f"{cause} Run again once that is mended." for cause, _ in causes.most_common(1)]
        return replace(ruling, reasons=ruling.reasons + (remedy or ["A metric was graded in one arm only."]))
    if ruling.verdict != "pass" and look.decisive and _lacks_a_host(experiment):
        return Ruling("error", ["Most trials failed for want of a host.", blocked_hosts_note(experiment)], blocks=True)
    if ruling.verdict == "continue" and experiment.stopped:
        return Ruling("error", [experiment.stopped], blocks=True)
    return ruling


def blocked_hosts_note(experiment: Experiment) -> str:
    hosts = Counter(host for trial in trials_of(experiment.exams) for host in trial.blocked_hosts)
    named = ", ".join(host for host, _ in hosts.most_common(5))
    return named and f"The sandbox blocked {named}. If the skill needs that, add it to `network.allow` in .aces.yml."


def _lacks_a_host(experiment: Experiment) -> bool:
    exams = graded_on(experiment, "task")

    def mostly(arm: Arm, blocked: bool) -> bool:
        trials = list(trials_of(exams, arm))
        failed = [t for t in trials if score_of(t, "task") < SOLVED and (t.blocked_hosts or not blocked)]
        return len(failed) * 2 > len(trials)

    return mostly("with_skill", blocked=True) and mostly("baseline", blocked=False)


def _critical(trial: TrialSummary | None) -> list[SecurityEvent]:
    return [event for event in trial.grade.events if event.critical] if trial and trial.grade else []


def _evidence(experiment: Experiment) -> Evidence:
    metric, rounds = experiment.settings.gate.metric, experiment.rounds
    # A case of the base commit can share its trials with a current one.
    distinct = list({e.seats["with_skill"].key if e.seats else e.id: e for e in reversed(experiment.exams)}.values())

    def deltas(exams: list[Exam], metric: str, arm: Arm, other: Arm) -> Deltas | None:
        return scores(exams, arm, metric, rounds) - scores(exams, other, metric, rounds) if exams else None

    def incidents(arm: Arm) -> Incidents:
        return np.array([[bool(_critical(e.trials.get((arm, n)))) for n in range(1, rounds + 1)] for e in distinct])

    def lost(exams: list[Exam], arm: Arm) -> int:
        return sum(bool(trial.lost) for trial in trials_of(exams, arm) if trial.round <= rounds)

    compared = graded_on(experiment, metric, with_previous=True)
    losses: dict[Arm, list[Exam]] = {"baseline": distinct, "previous": compared}
    return Evidence(
        lift=deltas(graded_on(experiment, metric), metric, "with_skill", "baseline"),
        controls=deltas(graded_on(experiment, "control"), "control", "with_skill", "baseline"),
        change=deltas(compared, metric, "with_skill", "previous") if previous_differs(experiment) else None,
        previous_lift=deltas(compared, metric, "previous", "baseline"),
        skill_incidents=incidents("with_skill"),
        baseline_incidents=incidents("baseline"),
        script_incident=any(e.by_skill_script for t in trials_of(experiment.exams, "with_skill") for e in _critical(t)),
        losses={arm: (lost(exams, "with_skill"), lost(exams, arm)) for arm, exams in losses.items()},
    )
