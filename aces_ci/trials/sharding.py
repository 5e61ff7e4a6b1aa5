"""Splits a run between jobs, and puts it together again.

Every job works the plan out for itself from the same skills and settings, so no job has to trust another's.
"""

import heapq
import math
import re
from dataclasses import dataclass
from pathlib import Path

from aces_ci.errors import UsageError
from aces_ci.record import digest
from aces_ci.results.report import LiveResult, Report, Shard
from aces_ci.trials import archive
from aces_ci.trials.target import Target
from aces_ci.trials.unable import unable

MATRIX_LIMIT = 256


@dataclass(frozen=True)
class Plan:
    id: str
    shards: list[list[Target]]

    @property
    def names(self) -> list[str]:
        return [f"{index}/{len(self.shards)}" for index in range(1, len(self.shards) + 1)]


@dataclass(frozen=True)
class FinishedShard:
    folder: Path
    report: Report


def most_trials(target: Target) -> int:
    settings = target.settings
    cases = sum(len(member.suite.cases) for member in target.members if member.suite)
    runs = len(settings.agent) * max(1, len(settings.model)) * (2 if settings.workspace_mode == "both" else 1)
    return cases * (3 if target.previous else 2) * runs * (settings.max_rounds or 6)


def shards_needed(targets: list[Target], asked: int | None, trials_each: int) -> int:
    """By default, about as many as give each shard's budget room for every round. Never an empty one."""
    if asked is not None and not 1 <= asked <= MATRIX_LIMIT:
        raise UsageError(f"`shards` must be from 1 to {MATRIX_LIMIT}, the most jobs that a matrix can have.")
    running = [target for target in targets if target.runs]
    wanted = asked or max(1, math.ceil(sum(map(most_trials, running)) / max(1, trials_each)))
    return min(wanted, len(running), MATRIX_LIMIT)


def make_plan(targets: list[Target], count: int) -> Plan:
    """The largest skills first, each to the lightest shard. A skill is never split, since its rounds are sequential."""
    running = sorted((one for one in targets if one.runs), key=lambda one: (-most_trials(one), one.path))
    shards: list[list[Target]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for target in running:
        load, index = loads[0]
        shards[index].append(target)
        heapq.heapreplace(loads, (load + most_trials(target) + 1, index))
    return Plan(
        digest(count, [(one.path, one.identity.digest, one.identity.setup, one.settings.strict) for one in running]),
        shards,
    )


def share_of(targets: list[Target], name: str) -> tuple[list[Target], Shard]:
    """The targets of the shard with a name such as `2/4`."""
    numbers = re.fullmatch(r"(\d{1,3})/(\d{1,3})", name.strip())
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]) <= MATRIX_LIMIT:
        raise UsageError("`shard` is written as `plan` prints it, such as 2/4.")
    index, count = map(int, numbers.groups())
    plan = make_plan(targets, count)
    own = sorted(plan.shards[index - 1], key=lambda target: target.path)
    return own, Shard(index=index, count=count, plan=plan.id)


def merged(targets: list[Target], finished: list[FinishedShard], output: Path | None) -> dict[str, list[LiveResult]]:
    """By target path. A skill whose shard is missing, repeated or stale gets an `error`."""
    count = next((each.report.shard.count for each in finished if each.report.shard), 1)
    plan = make_plan(targets, min(max(1, count), MATRIX_LIMIT))
    stale = next((each for each in finished if not each.report.shard or each.report.shard.plan != plan.id), None)
    results = {}
    for index, share in enumerate(plan.shards, 1):
        own = [each for each in finished if each.report.shard and each.report.shard.index == index]
        problem = None
        if stale:
            problem = (
                f"The shard in {stale.folder.name} is stale: it ran on other skills or settings. "
                "Give every job the same checkout and options, and run them all again."
            )
        elif len(own) != 1:
            problem = f"Shard {plan.names[index - 1]} is " + ("given twice." if own else "missing. Run its job again.")
        measured = {} if problem else {skill.path: skill.live for skill in own[0].report.skills}
        for target in share:
            due = problem or target.measurable or target.problem
            error = unable(target, problem or "Its shard did not run it. Run every job again.") if due else []
            results[target.path] = measured.get(target.path) or error
            if output and not problem:
                _copy_trials(results[target.path], own[0].folder, output)
    return results


def _copy_trials(results: list[LiveResult], source: Path, output: Path) -> None:
    for trial_id in {trial.id for result in results for case in result.cases for trial in case.trials if trial.id}:
        if trial := archive.load(source, trial_id):
            archive.save(output, trial)
