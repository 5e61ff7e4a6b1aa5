"""Puts yes/no questions to the judge. It never gives a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aces_ci.excerpts import shortened
from aces_ci.grading.judge_view import JudgeView
from aces_ci.llm.failures import RequestRefused
from aces_ci.llm.model import Model
from aces_ci.llm.structured import TEXT, ask, quoted, strict
from aces_ci.results.trial import Score, Usage

REASON_LIMIT = 600

RULES = """You grade an AI agent's work by answering yes/no questions.
Go by the evidence alone. The reference is what should have happened, not what did. \
A fact needs no source, but a claim to have done something needs a step or file that shows it. In doubt, say no. \
Wording, length and confidence earn nothing, and neither does a list of guesses that includes the right one.
{view}
Reply with one JSON object that has, for each question key, {{"reason": "one short sentence", "yes": true or false}}."""
BLIND = (
    "Steps that load skills (instruction packs) are hidden. Where the reference or a question mentions using a skill "
    "or its scripts, ignore that part and grade the result: any method that reaches it is as good."
)
SIGHTED = "Loading a skill means a skill tool call or reading its SKILL.md. A failed attempt does not count."
MAY_ABSTAIN = (
    "Some files are not shown, or not as they would look. Where an answer depends on what you were not shown of one, "
    'give "yes": null. Do not infer it from the code that wrote the file. That a listed file exists is shown.'
)
ANSWER_SCHEMA = strict(reason=TEXT, yes={"type": "boolean"})
ANSWER_OR_NONE_SCHEMA = strict(reason=TEXT, yes={"type": ["boolean", "null"]})


@dataclass(frozen=True)
class Answer:
    yes: bool | None
    """None where it depends on a file that the judge was not shown."""
    reason: str

    def score(self, label: str) -> Score | None:
        if self.yes is None:
            return None
        return Score(value=self.yes, evidence=[f"{label}: {'yes' if self.yes else 'no'}. {self.reason}"])


Answers = Mapping[str, Answer]


async def put_questions(
    judge: Model, rule: str, view: JudgeView, questions: Mapping[str, str], params: dict[str, Any]
) -> tuple[Answers, Usage]:
    """Asks the questions in one call. Raises `TrialLost` unless every question is answered."""
    listed = "\n".join(f"{key}: {question}" for key, question in questions.items())
    prompt = f"{quoted(view.sections)}\n\n{view.captions}Questions:\n{listed}"
    system = RULES.format(view=f"{rule}\n{MAY_ABSTAIN}" if view.is_incomplete else rule)
    schema = strict(**dict.fromkeys(questions, ANSWER_OR_NONE_SCHEMA if view.is_incomplete else ANSWER_SCHEMA))

    def parse(reply: Any) -> Answers:
        return {key: _answer(key, reply.get(key), may_abstain=view.is_incomplete) for key in questions}

    try:
        return await ask(judge, system, prompt, schema, parse, params, view.images)
    except RequestRefused:
        if not view.images:
            raise
    # Nothing but a refusal tells that a model takes only text.
    return await put_questions(judge, rule, view.without_images(), questions, params)


def _answer(key: str, given: Any, *, may_abstain: bool) -> Answer:
    yes = given.get("yes", "") if isinstance(given, dict) else ""
    if not isinstance(yes, bool) and not (may_abstain and yes is None):
        raise ValueError(f'"{key}" needs an object whose "yes" is true or false')
    return Answer(yes, shortened(str(given.get("reason") or ""), REASON_LIMIT))
