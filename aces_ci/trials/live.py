"""A live run, from subjects to their results."""

from aces_ci.agents.base import Agent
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
from aces_ci.trials.experiment import Experiment, design
from aces_ci.trials.rounds import Runner
from aces_ci.trials.store import Store
from aces_ci.trials.subject import Subject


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
    planned: dict[str, list[tuple[Experiment, Agent]]] = {}
    async with Sandboxes(settings, budget) as sandboxes:
        for subject in subjects:
            try:
                # Bad settings are the caller's mistake, and end the run. Bad files are one skill's.
                agents = agents_for(subject.settings, models, sandboxes)
                planned[subject.path] = _plan(subject, agents, models)
            except CannotEvaluate as error:
                results[subject.path] = subject.unable(str(error))
        runs = [run for runs in planned.values() for run in runs]
        try:
            with Store(settings.cache_dir, fresh) as store:
                if store.set_aside:
                    on_event(Event("notice", f"The trial store was damaged. It is now {store.set_aside}."))
                runner = Runner(settings, store, budget, on_event)
                for experiment, _ in runs:
                    about = f"{experiment.agent_name} with {experiment.model_name}, {len(experiment.exams)} cases."
                    on_event(Event("estimate", f"{about} {runner.cost_to_finish(experiment)}", experiment.subject.path))
                if dry_run:
                    return results
                await runner.run(runs)
        except (CannotEvaluate, OSError) as error:
            for experiment, _ in runs:
                experiment.stopped = experiment.stopped or str(error)
    from aces_ci.trials.summary import summarise

    return results | {path: summarise([run[0] for run in runs], release) for path, runs in planned.items()}


def _plan(subject: Subject, agents: list[Agent], models: Models) -> list[tuple[Experiment, Agent]]:
    if subject.problem:
        raise CannotEvaluate(subject.problem)
    try:
        runs = [(design(subject, agent, *workspace), agent) for agent in agents for workspace in subject.workspaces]
    except UsageError as error:
        raise CannotEvaluate(str(error)) from None
    for experiment, _ in runs:
        if any(needs_judge(exam.case, exam.mode) for exam in experiment.exams):
            experiment.judge = models.judge(subject.settings)
        if subject.settings.max_cost is not None:
            for name in (experiment.model_name, experiment.judge.name if experiment.judge else None):
                if name and priced(name, 1, 0, 1).cost_usd is None:
                    raise CannotEvaluate(
                        f"The price of {name} is not known, so `max-cost` cannot hold. Use `max-tokens`."
                    )
    return [(experiment, agent) for experiment, agent in runs if experiment.exams]
