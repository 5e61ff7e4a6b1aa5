"""What trials are likely to cost, before they are run."""

from aces_ci.grading.grader import needs_judge
from aces_ci.llm.prices import priced
from aces_ci.results.trial import Usage
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.trials.experiment import Experiment

CHARACTERS_PER_TOKEN = 4
OUTPUT_TOKENS_PER_CALL = 500
JUDGE_INPUT_TOKENS = 2500
# Guesses at a typical trial: model calls, and the tokens of the agent's own prompt in each.
TYPICAL_TRIAL = {"inline": (1, 30), "builtin": (5, 1500)}
TYPICAL_HARNESS_TRIAL = (6, 12_000)


def last_round(experiment: Experiment) -> int:
    """With no lift to settle, one round is enough to show routing."""
    settles = experiment.target.measurable or experiment.settings.gate.metric == "composite"
    return (experiment.settings.max_rounds or 6) if settles or experiment.rounds else 1


def next_decision(experiment: Experiment) -> int:
    return max(experiment.rounds + 1, min(2, last_round(experiment)))


def cost(experiment: Experiment, least: int, most: int) -> str:
    def span(unit: float, form: str) -> str:
        return " to ".join(dict.fromkeys(form.format(count * unit) for count in (least, most)))

    each = _usage_per_trial(experiment)
    dollars = f", {span(each.cost_usd, '${:,.2f}')}" if each.cost_usd else ""
    return f"{span(1, '{:,.0f}')} new trials (roughly {span(each.tokens / 1000, '{:,.0f}k')} tokens{dollars})"


def _usage_per_trial(experiment: Experiment) -> Usage:
    graded = [trial for exam in experiment.exams for trial in exam.trials.values() if trial.grade]
    usages = [trial.usage + trial.grade.usage for trial in graded if trial.grade] or _guesses(experiment)
    total, count = sum(usages, Usage()), max(1, len(usages))
    return Usage(input_tokens=total.tokens // count, cost_usd=total.cost_usd and total.cost_usd / count)


def _guesses(experiment: Experiment) -> list[Usage]:
    calls, overhead = TYPICAL_TRIAL.get(experiment.agent_name, TYPICAL_HARNESS_TRIAL)
    assignments = [seat.assignment for exam in experiment.exams for seat in exam.seats.values()]
    characters = sum(len(a.prompt) + sum(len(s.files[SKILL_FILE].content) for s in a.skills) for a in assignments)
    prompt = overhead + characters // max(1, len(assignments)) // CHARACTERS_PER_TOKEN
    usage = priced(experiment.model_name, calls * prompt, 0, calls * OUTPUT_TOKENS_PER_CALL)
    if experiment.judge and any(needs_judge(exam.case, exam.mode) for exam in experiment.exams):
        usage += priced(experiment.judge.name, JUDGE_INPUT_TOKENS, 0, OUTPUT_TOKENS_PER_CALL)
    return [usage]
