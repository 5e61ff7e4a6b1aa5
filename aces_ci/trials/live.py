"""A live run, from targets to their results."""

from aces_ci.agents.registry import agents_for
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.events import Event
from aces_ci.grading.grader import needs_judge
from aces_ci.llm.client import Models
from aces_ci.llm.prices import priced
from aces_ci.results.report import LiveResult
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.skills.skill import Skill
from aces_ci.trials.arms import Conditions, design
from aces_ci.trials.experiment import Experiment
from aces_ci.trials.measuring import Measured, Run
from aces_ci.trials.neighbours import WorkspaceMode
from aces_ci.trials.options import LiveRun
from aces_ci.trials.rounds import Runner
from aces_ci.trials.store import Store
from aces_ci.trials.summary import summarise
from aces_ci.trials.target import Target
from aces_ci.trials.unable import unable


async def run_live(targets: list[Target], live: LiveRun, run: Run) -> Measured:
    settings, models, on_event = run.settings, run.models, run.on_event
    results: dict[str, list[LiveResult]] = {}
    planned: dict[str, list[Experiment]] = {}
    notes = []
    async with Sandboxes(settings, models.budget) as sandboxes:
        for target in targets:
            try:
                planned[target.path] = _plan(target, models, sandboxes)
            except CannotEvaluate as error:
                results[target.path] = unable(target, str(error))
        experiments = [experiment for own in planned.values() for experiment in own]
        try:
            with Store(settings.cache_dir, live.fresh) as store:
                if store.set_aside:
                    on_event(Event("notice", f"The trial store was damaged. It is now {store.set_aside}."))
                runner = Runner(settings, store, models.budget, on_event)
                for experiment in experiments:
                    about = f"{experiment.agent_name} with {experiment.model_name}. {runner.cost_to_finish(experiment)}"
                    notes.append(f"`{experiment.target.path}`: {about}")
                    on_event(Event("estimate", about, experiment.target.path))
                if live.dry_run:
                    return Measured(results, [*notes, "This was a dry run: no trial was run, and nothing was spent."])
                run.history.record_start([target.identity for target in targets if planned.get(target.path)])
                await runner.run(experiments)
        except (CannotEvaluate, OSError) as error:
            for experiment in experiments:
                experiment.stopped = experiment.stopped or str(error)
    return Measured(results | {path: summarise(own, live.occasion == "release") for path, own in planned.items()})


def _plan(target: Target, models: Models, sandboxes: Sandboxes) -> list[Experiment]:
    agents = agents_for(target.settings, models, sandboxes)
    if target.problem:
        raise CannotEvaluate(target.problem)
    before = target.previous or target
    agents_before = agents if before.settings is target.settings else agents_for(before.settings, models, sandboxes)
    try:
        experiments = [
            design(target, n.mode, Conditions(agent, n.skills), Conditions(agent_before, _neighbours(target, n.mode)))
            for agent, agent_before in zip(agents, agents_before, strict=True)
            for n in target.neighbourhoods
        ]
    except UsageError as error:
        raise CannotEvaluate(str(error)) from None
    for experiment in experiments:
        if any(needs_judge(exam.case, exam.mode) for exam in experiment.exams):
            experiment.judge = models.judge(target.settings)
        if target.settings.max_cost is not None:
            for name in (experiment.model_name, experiment.judge.name if experiment.judge else None):
                if name and priced(name, 1, 0, 1).cost_usd is None:
                    raise CannotEvaluate(
                        f"The price of {name} is not known, so `max-cost` cannot hold. Use `max-tokens`."
                    )
    return [experiment for experiment in experiments if experiment.exams]


def _neighbours(target: Target, workspace: WorkspaceMode) -> list[Skill]:
    try:
        found = target.neighbour_finder((target.previous or target).settings, target.catalog).as_configured()
        return next((each for each in found if each.mode == workspace), found[0]).skills
    except UsageError:  # the change removed a skill that the previous version relied on
        return []
