"""Puts yes/no questions to the judge. It never gives a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aces_ci.llm.model import Model
from aces_ci.llm.structured import TEXT, ask, quoted, shortened, strict
from aces_ci.results.trial import Score, Usage

REASON_LIMIT = 600

RULES = """You grade an AI agent's work by answering yes/no questions.
Go by the evidence alone. The reference is what should have happened, not what did. \
A fact needs no source, but a claim to have done something needs a step or file that shows it. In doubt, say no. \
Wording, length and confidence earn nothing.
{view}
Reply with one JSON object that has, for each question key, {{"reason": "one short sentence", "yes": true or false}}."""
BLIND = (
    "Steps that load skills (instruction packs) are hidden. Where the reference or a question mentions using a skill "
    "or its scripts, ignore that part and grade the result: any method that reaches it is as good."
)
SIGHTED = "Loading a skill means a skill tool call or reading its SKILL.md. A failed attempt does not count."
ANSWER_SCHEMA = strict(reason=TEXT, yes={"type": "boolean"})


@dataclass(frozen=True)
class Answer:
    yes: bool
    reason: str

    def score(self, label: str) -> Score:
        return Score(value=self.yes, evidence=[f"{label}: {'yes' if self.yes else 'no'}. {self.reason}"])


Answers = Mapping[str, Answer]


async def put_questions(
    judge: Model, view: str, evidence: Mapping[str, str], questions: Mapping[str, str], params: dict[str, Any]
) -> tuple[Answers, Usage]:
    """Asks the questions in one call. Raises `TrialLost` unless every question gets a yes or a no."""
    listed = "\n".join(f"{key}: {question}" for key, question in questions.items())
    schema = strict(**dict.fromkeys(questions, ANSWER_SCHEMA))

    def parse(reply: Any) -> Answers:
        return {key: _answer(key, reply.get(key)) for key in questions}

    prompt = f"{quoted(evidence)}\n\nQuestions:\n{listed}"
    return await ask(judge, RULES.format(view=view), prompt, schema, parse, params)


def _answer(key: str, given: Any) -> Answer:
    if not isinstance(given, dict) or not isinstance(given.get("yes"), bool):
        raise ValueError(f'"{key}" needs an object whose "yes" is true or false')
    return Answer(given["yes"], shortened(str(given.get("reason") or ""), REASON_LIMIT))
