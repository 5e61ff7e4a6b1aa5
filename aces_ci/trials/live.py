"""A live run, from subjects to their results."""

from aces_ci.agents.registry import agents_for
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.events import Event, Listener
from aces_ci.grading.grader import needs_judge
from aces_ci.llm.budget import Budget
from aces_ci.llm.client import Models
from aces_ci.llm.prices import priced
from aces_ci.results.report import LiveResult
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.settings import Settings
from aces_ci.skills.skill import Skill
from aces_ci.trials.arms import Conditions, design
from aces_ci.trials.experiment import Experiment
from aces_ci.trials.rounds import Runner
from aces_ci.trials.store import Store
from aces_ci.trials.subject import Subject, Workspace


async def measure(
    subjects: list[Subject],
    settings: Settings,
    models: Models,
    budget: Budget,
    on_event: Listener,
    *,
    fresh: bool = False,
    release: bool = False,
    dry_run: bool = False,
) -> dict[str, list[LiveResult]]:
    """By subject path. A subject that cannot be run gets an `error`, and stops none of the others."""
    results: dict[str, list[LiveResult]] = {}
    planned: dict[str, list[Experiment]] = {}
    async with Sandboxes(settings, budget) as sandboxes:
        for subject in subjects:
            try:
                # Bad settings are the caller's mistake, and end the run. Bad files are one skill's.
                planned[subject.path] = _plan(subject, models, sandboxes)
            except CannotEvaluate as error:
                results[subject.path] = subject.unable(str(error))
        experiments = [experiment for own in planned.values() for experiment in own]
        try:
            with Store(settings.cache_dir, fresh) as store:
                if store.set_aside:
                    on_event(Event("notice", f"The trial store was damaged. It is now {store.set_aside}."))
                runner = Runner(settings, store, budget, on_event)
                for experiment in experiments:
                    about = f"{experiment.agent_name} with {experiment.model_name}."
                    on_event(Event("estimate", f"{about} {runner.cost_to_finish(experiment)}", experiment.subject.path))
                if dry_run:
                    return results
                await runner.run(experiments)
        except (CannotEvaluate, OSError) as error:
            for experiment in experiments:
                experiment.stopped = experiment.stopped or str(error)
    from aces_ci.trials.summary import summarise

    return results | {path: summarise(own, release) for path, own in planned.items()}


def _plan(subject: Subject, models: Models, sandboxes: Sandboxes) -> list[Experiment]:
    agents = agents_for(subject.settings, models, sandboxes)
    if subject.problem:
        raise CannotEvaluate(subject.problem)
    before = subject.as_before
    agents_before = agents if before.settings is subject.settings else agents_for(before.settings, models, sandboxes)
    try:
        experiments = [
            design(subject, name, Conditions(agent, neighbours), Conditions(agent_before, _neighbours(before, name)))
            for agent, agent_before in zip(agents, agents_before, strict=True)
            for name, neighbours in subject.workspaces
        ]
    except UsageError as error:
        raise CannotEvaluate(str(error)) from None
    for experiment in experiments:
        if any(needs_judge(exam.case, exam.mode) for exam in experiment.exams):
            experiment.judge = models.judge(subject.settings)
        if subject.settings.max_cost is not None:
            for name in (experiment.model_name, experiment.judge.name if experiment.judge else None):
                if name and priced(name, 1, 0, 1).cost_usd is None:
                    raise CannotEvaluate(
                        f"The price of {name} is not known, so `max-cost` cannot hold. Use `max-tokens`."
                    )
    return [experiment for experiment in experiments if experiment.exams]


def _neighbours(before: Subject, workspace: Workspace) -> list[Skill]:
    try:
        return dict(before.workspaces).get(workspace, before.workspaces[0][1])
    except UsageError:  # the change removed a skill that the previous version relied on
        return []
