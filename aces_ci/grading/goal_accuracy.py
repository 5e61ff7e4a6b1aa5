"""`goal_accuracy`: is the state that the run ended in the one that the reference describes?"""

from aces_ci.grading.judge import Answers
from aces_ci.results.trial import Score

QUESTIONS = {"goal": "Say what the end state is. Is it the outcome that the reference describes?"}


def goal_accuracy(answers: Answers) -> Score | None:
    return answers["goal"].score("goal") if "goal" in answers else None
