"""What a run is likely to cost, and what it can show, before it spends."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from aces_ci.gate.assessment import Assessment
from aces_ci.gate.questions import Rounds
from aces_ci.grading.grader import needs_judge
from aces_ci.llm.prices import priced
from aces_ci.results.trial import Usage
from aces_ci.settings import BudgetSettings
from aces_ci.trials.experiment import Experiment, Progress
from aces_ci.trials.plan import Trials, missing
from aces_ci.trials.source import TrialSource, pairs_for
from aces_ci.trials.tables import Tables

CHARACTERS_PER_TOKEN = 4
OUTPUT_TOKENS_PER_CALL = 500
JUDGE_INPUT_TOKENS = 2500
SLOWEST_TO_TYPICAL = 2.5
"""A look waits for its slowest trial."""


@dataclass(frozen=True)
class TypicalTrial:
    calls: int
    prompt_tokens: int
    """Of the agent's own prompt, in each call."""
    seconds: float


TYPICAL_TRIALS = {"inline": TypicalTrial(1, 30, 20), "builtin": TypicalTrial(5, 1500, 90)}
TYPICAL_HARNESS_TRIAL = TypicalTrial(6, 12_000, 180)


@dataclass(frozen=True)
class Cost:
    trials: int = 0
    tokens: float = 0
    dollars: float | None = 0
    """None where a price is not known."""
    slot_seconds: float = 0
    """The time that it keeps all the slots busy."""
    waiting_seconds: float = 0
    """The time that its looks take one after another, however many slots there are."""

    @property
    def minutes(self) -> float:
        return max(self.slot_seconds, self.waiting_seconds) / 60

    def beside(self, other: "Cost") -> "Cost":
        """Adds the cost of an experiment that runs at the same time."""
        dollars = None if self.dollars is None or other.dollars is None else self.dollars + other.dollars
        return Cost(
            self.trials + other.trials,
            self.tokens + other.tokens,
            dollars,
            self.slot_seconds + other.slot_seconds,
            max(self.waiting_seconds, other.waiting_seconds),
        )


@dataclass(frozen=True)
class Forecast:
    least: Cost
    """If the next look decides."""
    most: Cost
    """If every allowance is used."""

    def beside(self, other: "Forecast") -> "Forecast":
        return Forecast(self.least.beside(other.least), self.most.beside(other.most))

    def __str__(self) -> str:
        least, most = self.least, self.most
        rough = [f"{_span('{:,.0f}k', least.tokens / 1000, most.tokens / 1000)} tokens"]
        if least.dollars is not None and most.dollars:
            rough.append(_span("${:,.2f}", least.dollars, most.dollars))
        return f"{_span('{:,}', least.trials, most.trials)} new trials (roughly {', '.join(rough)})"


def forecast(experiment: Experiment, trials: Trials, source: TrialSource, slots: int = 1) -> Forecast:
    run = Assessment(Tables(experiment, Progress(trials)).evidence, experiment.standard)
    usage = _usage_per_trial(experiment, trials)
    seconds = _typical(experiment).seconds

    def cost(wanted: Rounds, looks: int) -> Cost:
        count = len(source.unstored(pairs_for(experiment.cases, missing(experiment.cases, wanted, trials))))
        dollars = None if usage.cost_usd is None else count * usage.cost_usd
        waiting = min(looks, count) * seconds * SLOWEST_TO_TYPICAL
        return Cost(count, count * usage.tokens, dollars, count * seconds / slots, waiting)

    return Forecast(cost(run.wanted, 1), cost(run.allowances, run.most_looks))


def cost_to_finish(experiment: Experiment, trials: Trials, source: TrialSource) -> str:
    return f"Finishing takes {forecast(experiment, trials, source)}. {source.store.how_to_resume}"


def smallest_lift_note(experiment: Experiment) -> str | None:
    run = Assessment(Tables(experiment, Progress()).evidence, experiment.standard)
    lift = run.evidence.lift
    if not lift or run.only_shows_lift:
        return None
    rule = run.lift_rule(lift)
    rounds = rule.checkpoints.last if experiment.standard.scope == "suite" else 1
    smallest = rule.smallest_lift(len(lift.cases) * rounds)
    if smallest is None:
        return "No lift can pass with so few pairs. Add cases, or raise `max-rounds`."
    return f"With typical noise, the smallest lift that it can show is about {smallest:+.2f}."


def total_note(total: Forecast, budget: BudgetSettings) -> str:
    """Sets the whole run's cost against its budget."""
    minutes = _span("{:,}", math.ceil(total.least.minutes), math.ceil(total.most.minutes))
    limits = ", ".join(limit for limit, _ in _limits(total.least, budget))
    sentences = [f"In all: {total}, in about {minutes} minutes. The budget is {limits}."]
    if too_low := [limit for limit, exceeded in _limits(total.least, budget) if exceeded]:
        sentences.append(f"Even the quickest run is likely to exceed {' and '.join(too_low)}, and end in `error`.")
    elif too_low := [limit for limit, exceeded in _limits(total.most, budget) if exceeded]:
        sentences.append(f"Results that are slow to settle could exceed {' and '.join(too_low)}, and end in `error`.")
    return " ".join(sentences)


def _limits(cost: Cost, budget: BudgetSettings) -> Iterator[tuple[str, bool]]:
    """Gives each limit that is set, and whether the cost exceeds it."""
    yield f"`max-trials: {budget.max_trials}`", cost.trials > budget.max_trials
    yield f"`max-minutes: {budget.max_minutes:g}`", cost.minutes > budget.max_minutes
    if budget.max_tokens is not None:
        yield f"`max-tokens: {budget.max_tokens}`", cost.tokens > budget.max_tokens
    if budget.max_cost is not None:
        yield f"`max-cost: {budget.max_cost:g}`", (cost.dollars or 0) > budget.max_cost


def _span(form: str, least: float, most: float) -> str:
    low, high = form.format(least), form.format(most)
    return low if low == high else f"{low} to {high}"


def _typical(experiment: Experiment) -> TypicalTrial:
    return TYPICAL_TRIALS.get(experiment.agent_name, TYPICAL_HARNESS_TRIAL)


def _usage_per_trial(experiment: Experiment, trials: Trials) -> Usage:
    """Averages the trials so far, or guesses if there are none."""
    seen = [trial.usage + trial.grade.usage for trial in trials.values() if trial.grade]
    if not seen:
        return _guessed_usage(experiment)
    total = sum(seen, Usage())
    dollars = None if total.cost_usd is None else total.cost_usd / len(seen)
    return Usage(input_tokens=total.tokens // len(seen), cost_usd=dollars)


def _guessed_usage(experiment: Experiment) -> Usage:
    typical = _typical(experiment)
    inputs = [arm.trial_input for run in experiment.cases for arm in run.arms.values()]
    characters = fmean(len(each.prompt) + sum(len(skill.text) for skill in each.skills) for each in inputs)
    prompt_tokens = typical.prompt_tokens + int(characters) // CHARACTERS_PER_TOKEN
    usage = priced(experiment.model_name, typical.calls * prompt_tokens, 0, typical.calls * OUTPUT_TOKENS_PER_CALL)
    if experiment.judge and any(needs_judge(run.case, run.mode) for run in experiment.cases):
        usage += priced(experiment.judge.name, JUDGE_INPUT_TOKENS, 0, OUTPUT_TOKENS_PER_CALL)
    return usage
