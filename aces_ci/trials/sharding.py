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
from aces_ci.trials.subject import Subject

MATRIX_LIMIT = 256


@dataclass(frozen=True)
class Plan:
    id: str
    shards: list[list[Subject]]

    @property
    def names(self) -> list[str]:
        return [f"{index}/{len(self.shards)}" for index in range(1, len(self.shards) + 1)]


@dataclass(frozen=True)
class FinishedShard:
    folder: Path
    report: Report


def most_trials(subject: Subject) -> int:
    settings = subject.settings
    cases = sum(len(member.suite.cases) for member in subject.members if member.suite)
    runs = len(settings.agent) * max(1, len(settings.model)) * (2 if settings.workspace_mode == "both" else 1)
    return cases * (3 if subject.previous else 2) * runs * settings.max_rounds


def shards_needed(subjects: list[Subject], asked: int | None, trials_each: int) -> int:
    """By default, about as many as give each shard's budget room for every round. Never an empty one."""
    if asked is not None and not 1 <= asked <= MATRIX_LIMIT:
        raise UsageError(f"`shards` must be from 1 to {MATRIX_LIMIT}, the most jobs that a matrix can have.")
    running = [subject for subject in subjects if subject.runs]
    wanted = asked or max(1, math.ceil(sum(map(most_trials, running)) / max(1, trials_each)))
    return min(wanted, len(running), MATRIX_LIMIT)


def make_plan(subjects: list[Subject], count: int) -> Plan:
    """The largest skills first, each to the lightest shard. A skill is never split, since its rounds are sequential."""
    running = sorted((one for one in subjects if one.runs), key=lambda one: (-most_trials(one), one.path))
    shards: list[list[Subject]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for subject in running:
        load, index = loads[0]
        shards[index].append(subject)
        heapq.heapreplace(loads, (load + most_trials(subject) + 1, index))
    return Plan(digest(count, [(one.path, one.digest, one.setup, one.settings.strict) for one in running]), shards)


def share_of(subjects: list[Subject], name: str) -> tuple[list[Subject], Shard]:
    """The subjects of the shard with a name such as `2/4`."""
    numbers = re.fullmatch(r"(\d{1,3})/(\d{1,3})", name.strip())
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]) <= MATRIX_LIMIT:
        raise UsageError("`shard` is written as `plan` prints it, such as 2/4.")
    index, count = map(int, numbers.groups())
    plan = make_plan(subjects, count)
    own = sorted(plan.shards[index - 1], key=lambda subject: subject.path)
    return own, Shard(index=index, count=count, plan=plan.id)


def merged(subjects: list[Subject], finished: list[FinishedShard], output: Path | None) -> dict[str, list[LiveResult]]:
    """By subject path. A skill whose shard is missing, repeated or stale gets an `error`."""
    count = next((each.report.shard.count for each in finished if each.report.shard), 1)
    plan = make_plan(subjects, min(max(1, count), MATRIX_LIMIT))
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
        for subject in share:
            due = problem or subject.measurable or subject.problem
            unable = subject.unable(problem or "Its shard did not run it. Run every job again.") if due else []
            results[subject.path] = measured.get(subject.path) or unable
            if output and not problem:
                _copy_trials(results[subject.path], own[0].folder, output)
    return results


def _copy_trials(results: list[LiveResult], source: Path, output: Path) -> None:
    for trial_id in {trial.id for result in results for case in result.cases for trial in case.trials if trial.id}:
        if trial := archive.load(source, trial_id):
            archive.save(output, trial)
