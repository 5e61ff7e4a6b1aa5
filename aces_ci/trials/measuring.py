"""The pipeline's measuring stage: decides which targets are due, and where their results come from."""

from dataclasses import dataclass, field

from aces_ci.events import Listener
from aces_ci.llm.client import Models
from aces_ci.results.history import History, Recalled
from aces_ci.results.report import LiveResult
from aces_ci.results.trial import Usage
from aces_ci.settings import Settings
from aces_ci.trials.options import LiveRun
from aces_ci.trials.sharding import merged
from aces_ci.trials.target import Target
from aces_ci.trials.unable import unable


@dataclass(frozen=True)
class Run:
    """What a live run was asked to do, and what it may use."""

    live: LiveRun | None
    settings: Settings
    models: Models
    history: History
    on_event: Listener


@dataclass(frozen=True)
class Measured:
    results: dict[str, list[LiveResult]] = field(default_factory=dict)
    """By the target's path."""
    notes: list[str] = field(default_factory=list)


async def measure(targets: dict[str, Target], recalled: dict[str, Recalled], run: Run) -> Measured:
    due = [target for path, target in targets.items() if target.runs and not recalled[path].settled]
    if not run.live or not due:
        return Measured()
    if run.live.refusal:
        return Measured({target.path: unable(target, run.live.refusal) for target in due})
    if run.live.finished_shards is not None:
        shards = run.live.finished_shards
        run.models.budget.charge(sum((shard.report.spent for shard in shards), Usage()))
        results = merged(list(targets.values()), shards, run.settings.output)
        return Measured({target.path: results[target.path] for target in due})
    from aces_ci.trials.live import run_live  # only trials need scipy and Docker

    return await run_live(due, run.live, run)
