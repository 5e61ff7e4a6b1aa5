"""`skill_execution`: was the skill loaded and followed, or left alone where it had no place?"""

import re
from posixpath import basename

from aces_ci.analysis.file_use import INERT, operands, script_of
from aces_ci.grading.actions import Action
from aces_ci.grading.scores import mean_of, yes_or_no
from aces_ci.grading.trial_facts import TrialFacts, is_missing
from aces_ci.results.trial import Score

ALTERNATE_CREDIT = 0.75
FILE_NAME = re.compile(r"(?<![\w-])[\w-]+\.\w+")
NEVER_RAN = "Never ran"
UNMENDED = "Never fixed the failure at step"


def skill_execution(trial: TrialFacts) -> Score | None:
    if trial.activation == "unlabelled":
        return None
    if trial.activation == "forbidden":
        return left_alone(trial)
    if not trial.activity.actions:
        return Score(value=0, evidence=["No skill was loaded and no tool was called."])
    return mean_of([activation(trial), _script(trial), _order(trial), _recovery(trial)])


def left_alone(trial: TrialFacts) -> Score:
    name = trial.skill.name
    return yes_or_no(trial.left_alone, f"Left {name} alone.", f"Used {name} where it should not.")


def activation(trial: TrialFacts) -> Score:
    if load := trial.loads.get(trial.skill.name):
        return Score(value=1, evidence=[f"Loaded {trial.skill.name} at step {load.step}."])
    for name in trial.loads:
        if name in trial.case.acceptable_skills:
            return Score(value=ALTERNATE_CREDIT, evidence=[f"Loaded {name}, an acceptable alternative."])
    return Score(value=0, evidence=[f"Never loaded {trial.skill.name}."])


def _script(trial: TrialFacts) -> Score | None:
    expected = trial.case.expected_script
    if not expected:
        return None
    name = basename(expected)
    ran = any(
        name in (basename(script), basename(script).rpartition(".")[0]) and not is_missing(script, action)
        for action in trial.activity.actions
        for command in action.commands
        if (script := script_of(command) or command.program)
    )
    return yes_or_no(ran, f"Ran {expected}.", f"{NEVER_RAN} {expected}.")


def _order(trial: TrialFacts) -> Score:
    actions = trial.activity.actions
    allowed = (trial.skill.name, *trial.case.acceptable_skills)
    loaded = [actions.index(action) for name, action in trial.loads.items() if name in allowed]
    if not loaded:
        return Score(value=0, evidence=["Worked without the skill's instructions."])
    early = [run.file for run in trial.runs if actions.index(run.action) < min(loaded)]
    return yes_or_no(not early, "Read the skill before running its files.", f"Ran {', '.join(early)} before reading.")


def _recovery(trial: TrialFacts) -> Score:
    """Scores the share of failures that a later success mends, with the same program or on the same file."""
    failures = 0
    unmended: list[int] = []
    mended: set[str] = set()
    for action in reversed(trial.activity.actions):
        topics = _topics(action)
        if topics and action.failed:
            failures += 1
            if not topics & mended:
                unmended.insert(0, action.step)
        elif topics:
            # Inline code names its files inside a string.
            mended |= topics | set(FILE_NAME.findall(action.subject))
    if not failures:
        return Score(value=1, evidence=["No command failed."])
    evidence = f"Recovered from {failures - len(unmended)} of {failures} failed commands."
    left = [f"{UNMENDED} {step}." for step in unmended[:3]]
    return Score(value=1 - len(unmended) / failures, evidence=[evidence, *left])


def _topics(action: Action) -> set[str]:
    """Returns what a command works with. A probe such as `grep` has nothing, since its exit code is an answer."""
    topics = set()
    for command in action.commands:
        if command.program not in INERT:
            topics.add(basename(script_of(command) or command.program))
            topics.update(basename(word) for word in operands(command) if "." in basename(word)[1:])
    return topics
