"""`skill_efficiency`: was the right skill chosen, and how many tool calls did useful work?"""

from typing import TYPE_CHECKING

from aces_ci.grading.actions import Action
from aces_ci.grading.attempt import Attempt
from aces_ci.grading.scores import mean_of
from aces_ci.grading.skill_execution import activation, left_alone
from aces_ci.results.trial import Score

if TYPE_CHECKING:
    from aces_ci.analysis.shell import Command

INSTALLERS = {"pip", "pip3", "uv", "conda", "npm", "pnpm", "yarn", "gem", "cargo"}
INSTALLERS |= {"apt", "apt-get", "apk", "dnf", "brew"}


def skill_efficiency(attempt: Attempt) -> Score | None:
    if attempt.activation == "unlabelled":
        return None
    routing = left_alone(attempt) if attempt.activation == "forbidden" else _routing(attempt)
    return mean_of([routing, _useful_share(attempt)])


def _routing(attempt: Attempt) -> Score:
    """Neighbours cost nothing, because support skills are among them. They earn nothing either."""
    chosen = activation(attempt)
    allowed = {attempt.skill.name, *attempt.case.acceptable_skills, *attempt.neighbours}
    if strays := [name for name in attempt.loads if name not in allowed]:
        return Score(value=chosen.value / 2, evidence=[*chosen.evidence, f"Also loaded {', '.join(strays)}."])
    return chosen


def _useful_share(attempt: Attempt) -> Score | None:
    calls = [action for action in attempt.activity.actions if not action.injected]
    seen, wasted = set(), []
    for action in calls:
        call = (action.tool, action.text, action.output)
        if why := "repeats an earlier call" if call in seen else _waste(action):
            wasted.append(f"Step {action.step} {why}.")
        seen.add(call)
    if not calls:
        return None
    useful = len(calls) - len(wasted)
    return Score(value=useful / len(calls), evidence=[f"{useful} of {len(calls)} tool calls were useful.", *wasted[:3]])


def _waste(action: Action) -> str | None:
    if action.failed and action.kind in ("load", "read", "write"):
        return "failed"
    commands = [command for command, _ in action.commands if not command.piped_from and command.program != "cd"]
    return "only asks for help or installs packages" if commands and all(map(_is_groundwork, commands)) else None


def _is_groundwork(command: "Command") -> bool:
    words = command.unwrapped
    installs = INSTALLERS.intersection([command.program, *words[1:3]]) and {"install", "add", "update"} & set(words)
    return bool(installs or command.program in ("which", "whereis", "man") or {"--help", "--version"} & set(words))
