"""`goal_accuracy`: did the run reach the main result that the reference describes?"""

from aces_ci.grading.judge import Answers
from aces_ci.results.trial import Score

QUESTIONS = {
    "goal": (
        "Say what the reference's main result is, and what the run ended with. Did it reach that main result? "
        "Lesser points of the reference that are left out do not make this a no, and do not make it a yes when covered."
    )
}


def goal_accuracy(answers: Answers) -> Score | None:
    return answers["goal"].score("goal") if "goal" in answers else None
