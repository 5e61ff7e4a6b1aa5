"""A cheap run for an author who is still editing: some cases, or the skill's arm alone. It gives no verdict."""

from dataclasses import replace

from aces_ci.errors import UsageError
from aces_ci.gate.rehearsal import rehearsal_verdict
from aces_ci.results.report import LiveResult
from aces_ci.results.trial import Arm
from aces_ci.trials.experiment import Experiment, Progress
from aces_ci.trials.options import Rehearsal
from aces_ci.trials.plan import Place, Trials
from aces_ci.trials.summary import unmeasured_result


def narrowed(experiments: list[Experiment], rehearsal: Rehearsal) -> list[Experiment]:
    """Keeps the chosen cases. Raises `UsageError` for one that no skill has."""
    if not rehearsal.cases or not experiments:
        return experiments
    _refuse_unknown(rehearsal.cases, experiments)
    chosen = [replace(each, cases=[run for run in each.cases if run.id in rehearsal.cases]) for each in experiments]
    return [experiment for experiment in chosen if experiment.cases]


def _refuse_unknown(cases: tuple[str, ...], experiments: list[Experiment]) -> None:
    known = dict.fromkeys(run.id for experiment in experiments for run in experiment.cases)
    for case in cases:
        if case not in known:
            raise UsageError(f"There is no case '{case}' to run. Choose from: {', '.join(known)}.")


def still_to_run(rehearsal: Rehearsal, experiment: Experiment, trials: Trials) -> list[Place]:
    """Lists the trials of one round, or of `max-rounds` if that is set."""
    places = []
    for number in range(1, (experiment.standard.max_rounds or 1) + 1):
        for run in experiment.cases:
            alone = rehearsal.skill_only or run.only_tests_triggering
            arms: list[Arm] = ["with_skill"] if alone else ["with_skill", "baseline"]
            places += [Place(run.id, arm, number) for arm in arms]
    return [place for place in places if place not in trials]


def result_of(experiment: Experiment, progress: Progress) -> LiveResult:
    first_loss = next((trial.lost for trial in progress.trials.values() if trial.lost), None)
    return unmeasured_result(experiment, progress, rehearsal_verdict(progress.stopped or first_loss))
