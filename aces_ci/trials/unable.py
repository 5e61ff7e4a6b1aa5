from aces_ci.results.report import LiveResult
from aces_ci.trials.target import Target


def unable(target: Target, why: str) -> list[LiveResult]:
    agent, model = (", ".join(names) for names in (target.settings.agent, target.settings.model))
    return [LiveResult(agent=agent, model=model or "no model", verdict="error", blocks=True, reasons=[why])]
