"""`skill_efficiency`: was the right skill chosen, and how many tool calls did useful work?"""

from aces_ci.analysis.shell import Command
from aces_ci.grading.actions import Action
from aces_ci.grading.scores import mean_of
from aces_ci.grading.skill_execution import activation, left_alone
from aces_ci.grading.trial_facts import TrialFacts
from aces_ci.results.trial import Score

INSTALLERS = {"pip", "pip3", "uv", "conda", "npm", "pnpm", "yarn", "gem", "cargo"}
INSTALLERS |= {"apt", "apt-get", "apk", "dnf", "brew"}


def skill_efficiency(trial: TrialFacts) -> Score | None:
    if trial.activation == "unlabelled":
        return None
    routing = left_alone(trial) if trial.activation == "forbidden" else _routing(trial)
    return mean_of([routing, _useful_share(trial)])


def _routing(trial: TrialFacts) -> Score:
    """Scores the choice of skill. Neighbours neither cost nor earn, because support skills are among them."""
    chosen = activation(trial)
    allowed = {trial.skill.name, *trial.case.acceptable_skills, *trial.neighbours}
    if strays := [name for name in trial.loads if name not in allowed]:
        return Score(value=chosen.value / 2, evidence=[*chosen.evidence, f"Also loaded {', '.join(strays)}."])
    return chosen


def _useful_share(trial: TrialFacts) -> Score | None:
    calls = [action for action in trial.activity.actions if not action.injected]
    if not calls:
        return None
    seen = set()
    wasted = []
    for action in calls:
        call = (action.tool, action.text, action.output)
        why = "repeats an earlier call" if call in seen else _waste(action)
        if why:
            wasted.append(f"Step {action.step} {why}.")
        seen.add(call)
    useful = len(calls) - len(wasted)
    return Score(value=useful / len(calls), evidence=[f"{useful} of {len(calls)} tool calls were useful.", *wasted[:3]])


def _waste(action: Action) -> str | None:
    if action.failed and action.kind in ("load", "read", "write"):
        return "failed"
    commands = [command for command in action.commands if not command.piped_from and command.program != "cd"]
    return "only asks for help or installs packages" if commands and all(map(_is_groundwork, commands)) else None


def _is_groundwork(command: Command) -> bool:
    words = command.unwrapped
    installs = INSTALLERS.intersection([command.program, *words[1:3]]) and {"install", "add", "update"} & set(words)
    return bool(installs or command.program in ("which", "whereis", "man") or {"--help", "--version"} & set(words))
