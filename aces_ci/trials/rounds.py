"""Runs experiments round by round, until each has a verdict or the budget ends."""

import asyncio
import random
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from aces_ci.errors import CannotEvaluate, GraderFailed, TrialLost
from aces_ci.events import Event, Listener
from aces_ci.llm.budget import Budget
from aces_ci.llm.client import DEFAULT_CALLS_AT_ONCE
from aces_ci.redaction import redact, redacted
from aces_ci.results.report import TrialSummary
from aces_ci.results.trial import Arm, Trial
from aces_ci.settings import Settings
from aces_ci.trials import archive, forecast
from aces_ci.trials.experiment import Exam, Experiment, Seat
from aces_ci.trials.marking import mark
from aces_ci.trials.store import Store

SANDBOXES_AT_ONCE = 4
ATTEMPTS = 2


@dataclass
class Slot:
    """One trial of a round, and the exams that it counts for."""

    seat: Seat
    trial: Trial | None
    counts_for: list[tuple[Exam, Arm]] = field(default_factory=list)


Pair = list[Slot]
"""The with-skill trial, then those that it is compared with."""


class Runner:
    def __init__(self, settings: Settings, store: Store, budget: Budget, on_event: Listener) -> None:
        self._settings = settings
        self._store = store
        self._budget = budget
        self._tell = on_event
        self._trials_left = settings.max_trials
        self._at_once = {
            True: settings.concurrency or SANDBOXES_AT_ONCE,
            False: settings.concurrency or DEFAULT_CALLS_AT_ONCE,
        }
        self._free = {sandboxed: asyncio.Semaphore(count) for sandboxed, count in self._at_once.items()}
        self._making: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def trials_needed(self, experiment: Experiment, last_round: int) -> int:
        """How many that are not in the store, from the next round up to this one."""
        rounds = range(experiment.rounds + 1, last_round + 1)
        return sum(not slot.trial for number in rounds for pair in self._pairs(experiment, number) for slot in pair)

    async def run(self, experiments: list[Experiment]) -> None:
        active = self._affordable(experiments)
        while active:
            await self._round(active)
            from aces_ci.trials.evidence import ruling_on

            active = self._affordable(
                [experiment for experiment in active if ruling_on(experiment).verdict == "continue"]
            )

    def _affordable(self, experiments: list[Experiment]) -> list[Experiment]:
        """Sets trials aside for each experiment's next decision. One that cannot reach it spends nothing more."""
        for experiment in experiments:
            if experiment.rounds < experiment.rounds_paid_for:
                continue
            experiment.rounds_paid_for = forecast.next_decision(experiment)
            needed = self.trials_needed(experiment, experiment.rounds_paid_for)
            if needed <= self._trials_left:
                self._trials_left -= needed
            else:
                experiment.stopped = (
                    f"The budget of {self._settings.max_trials} trials does not cover it. "
                    f"{self.cost_to_finish(experiment)} Raise `max-trials`; finished trials are reused."
                )
        return [experiment for experiment in experiments if not experiment.stopped]

    def cost_to_finish(self, experiment: Experiment) -> str:
        least = self.trials_needed(experiment, forecast.next_decision(experiment))
        most = self.trials_needed(experiment, forecast.last_round(experiment))
        return f"Finishing takes {forecast.cost(experiment, least, most)}."

    def _pairs(self, experiment: Experiment, number: int) -> list[Pair]:
        pairs: dict[str, dict[str, Slot]] = defaultdict(dict)
        for exam in experiment.exams:
            own = exam.seats["with_skill"]
            slots = pairs[own.key]
            for arm, seat in exam.seats.items():
                if seat.key not in slots:
                    stored = (
                        self._store.trial(seat.key, number)
                        if seat is own
                        else self._store.comparator(seat.key, number, slots[own.key].trial)
                    )
                    slots[seat.key] = Slot(seat, stored)
                slots[seat.key].counts_for.append((exam, arm))
        return [list(slots.values()) for slots in pairs.values()]

    async def _round(self, active: list[Experiment]) -> None:
        number = active[0].rounds + 1
        planned = sum(len(exam.seats) for experiment in active for exam in experiment.exams)
        self._tell(Event("round", f"Round {number}: {planned:,} trials.", data={"round": number, "trials": planned}))
        with suppress(TimeoutError):
            async with asyncio.timeout(self._budget.seconds_left), asyncio.TaskGroup() as tasks:
                # One experiment after another, so that a budget that ends now leaves the most rounds whole.
                for experiment in active:
                    await self._start(tasks, experiment, number)
        for experiment in active:
            if all((arm, number) in exam.trials for exam in experiment.exams for arm in exam.seats):
                experiment.rounds = number
            else:
                experiment.stopped = experiment.stopped or self._budget.exhausted
                if experiment.stopped == self._budget.exhausted:
                    experiment.stopped = f"{experiment.stopped} {self.cost_to_finish(experiment)}"

    async def _start(self, tasks: asyncio.TaskGroup, experiment: Experiment, number: int) -> None:
        pairs = self._pairs(experiment, number)
        try:
            for seat in (slot.seat for pair in pairs for slot in pair if not slot.trial):
                await seat.agent.prepare(seat.assignment)
        except CannotEvaluate as error:
            experiment.stopped = str(error)
        for pair in random.sample(pairs, len(pairs)):
            # The arms start together, so that a provider's bad minute hits them all.
            sandboxed = pair[0].seat.agent.sandboxed
            together = min(len(pair), self._at_once[sandboxed])
            for _ in range(together):
                await self._free[sandboxed].acquire()
            waiting = random.sample(pair, len(pair))
            for _ in range(together):
                tasks.create_task(self._work_through(waiting, pair, experiment, number))

    async def _work_through(self, waiting: list[Slot], pair: Pair, experiment: Experiment, number: int) -> None:
        try:
            while waiting and not experiment.stopped:
                slot = waiting.pop()
                # Experiments can have a trial in common, such as a baseline. The first makes it, and the rest reuse it.
                async with self._making[slot.seat.key]:
                    await self._fill(experiment, slot, number)
                for other in pair[1:]:
                    if pair[0].trial and other.trial:
                        self._store.save_pair(pair[0].trial, other.seat.key, other.trial)
        except (CannotEvaluate, OSError) as error:
            experiment.stopped = str(error)
        finally:
            self._free[pair[0].seat.agent.sandboxed].release()

    async def _fill(self, experiment: Experiment, slot: Slot, number: int) -> None:
        slot.trial = slot.trial or self._store.made_in_this_run(slot.seat.key, number)
        reused, lost = slot.trial is not None, None
        try:
            slot.trial = slot.trial or await self._attempt(experiment, slot.seat, number)
        except TrialLost as error:
            lost = str(error)
        if slot.trial and self._settings.output:
            archive.save(self._settings.output, slot.trial)
        for exam, arm in slot.counts_for:
            summary = TrialSummary(arm=arm, round=number, lost=lost)
            if slot.trial:
                summary = await mark(experiment, exam, arm, number, slot.trial, self._store, reused)
            exam.trials[arm, number] = summary
            facts = {"case": exam.id, "arm": arm, "round": number, "reused": reused, "lost": summary.lost}
            self._tell(Event("trial", f"{exam.id}, {arm}, round {number}", experiment.target.path, facts))

    async def _attempt(self, experiment: Experiment, seat: Seat, number: int) -> Trial:
        ungradable = f"ungradable:{seat.key}:{number}"
        if why := self._store.get(ungradable):
            raise GraderFailed(why)
        for retries_left in reversed(range(ATTEMPTS)):
            self._budget.check()
            try:
                outcome = redacted(await seat.agent.run(seat.assignment))
                break
            except GraderFailed as error:
                self._store.put({ungradable: redact(str(error))})
                raise
            except TrialLost:
                if not retries_left or not self._trials_left:
                    raise
                self._trials_left -= 1
        experiment.spent += outcome.usage
        trial = Trial(id=secrets.token_hex(10), finished_at=time.time(), outcome=outcome)
        self._store.save_trial(seat.key, number, trial)
        return trial
