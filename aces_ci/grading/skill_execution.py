"""`skill_execution`: was the skill loaded and followed, or left alone where it had no place?"""

import re
from posixpath import basename

from aces_ci.grading.actions import Action
from aces_ci.grading.attempt import Attempt, is_missing
from aces_ci.grading.programs import INERT, operands, script_of
from aces_ci.grading.scores import mean_of, yes_or_no
from aces_ci.results.trial import Score

ALTERNATE_CREDIT = 0.75
FILE_NAME = re.compile(r"(?<![\w-])[\w-]+\.\w+")
NEVER_RAN, UNMENDED = "Never ran", "Never fixed the failure at step"


def skill_execution(attempt: Attempt) -> Score | None:
    if attempt.activation == "unlabelled":
        return None
    if attempt.activation == "forbidden":
        return left_alone(attempt)
    if not attempt.activity.actions:
        return Score(value=0, evidence=["No skill was loaded and no tool was called."])
    return mean_of([activation(attempt), _script(attempt), _order(attempt), _recovery(attempt)])


def left_alone(attempt: Attempt) -> Score:
    name = attempt.skill.name
    return yes_or_no(attempt.left_alone, f"Left {name} alone.", f"Used {name} where it should not.")


def activation(attempt: Attempt) -> Score:
    if load := attempt.loads.get(attempt.skill.name):
        return Score(value=1, evidence=[f"Loaded {attempt.skill.name} at step {load.step}."])
    for name in attempt.loads:
        if name in attempt.case.acceptable_skills:
            return Score(value=ALTERNATE_CREDIT, evidence=[f"Loaded {name}, an acceptable alternative."])
    return Score(value=0, evidence=[f"Never loaded {attempt.skill.name}."])


def _script(attempt: Attempt) -> Score | None:
    expected = attempt.case.expected_script
    if not expected:
        return None
    name = basename(expected)
    ran = any(
        name in (basename(script), basename(script).rpartition(".")[0]) and not is_missing(script, action)
        for action in attempt.activity.actions
        for command, _ in action.commands
        if (script := script_of(command) or command.program)
    )
    return yes_or_no(ran, f"Ran {expected}.", f"{NEVER_RAN} {expected}.")


def _order(attempt: Attempt) -> Score:
    actions = attempt.activity.actions
    allowed = (attempt.skill.name, *attempt.case.acceptable_skills)
    loaded = [actions.index(action) for name, action in attempt.loads.items() if name in allowed]
    if not loaded:
        return Score(value=0, evidence=["Worked without the skill's instructions."])
    early = [file for action, _, file in attempt.runs if actions.index(action) < loaded[0]]
    return yes_or_no(not early, "Read the skill before running its files.", f"Ran {', '.join(early)} before reading.")


def _recovery(attempt: Attempt) -> Score:
    """A failure is mended by a later success with the same program or on the same file."""
    failures, unmended = 0, []
    mended: set[str] = set()
    for action in reversed(attempt.activity.actions):
        topics = _topics(action)
        if topics and action.failed:
            failures += 1
            unmended += [] if topics & mended else [action.step]
        elif topics:
            # Inline code names its files inside a string.
            mended |= topics | set(FILE_NAME.findall(action.subject))
    if not failures:
        return Score(value=1, evidence=["No command failed."])
    evidence = f"Recovered from {failures - len(unmended)} of {failures} failed commands."
    left = [f"{UNMENDED} {step}." for step in unmended[::-1][:3]]
    return Score(value=1 - len(unmended) / failures, evidence=[evidence, *left])


def _topics(action: Action) -> set[str]:
    """What a command works with. A probe such as `grep` or `test` has none, since its exit code is an answer."""
    topics = set()
    for command, _ in action.commands:
        if command.program not in INERT:
            topics.add(basename(script_of(command) or command.program))
            topics.update(basename(word) for word in operands(command) if "." in basename(word)[1:])
    return topics
