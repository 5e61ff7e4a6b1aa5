"""A sentence that an empty answer passes earns no lift, however it is worded."""

import json

import pytest

import aces_ci
from aces_ci.llm.custom import FunctionModel
from aces_ci.llm.model import Reply
from tests.support import judge
from tests.support.files import make_skill

FORCING, WAITING = "Force the lock.", "Wait 30 seconds."
ASKS_TO_WAIT = "Says to wait"


class LockJudge:
    """Passes `ASKS_TO_WAIT` and the reference where the answer waits, and other checks where it forces nothing."""

    name = "lock-judge"

    def __init__(self):
        self.answers_seen = []

    async def complete(self, request):
        answer = judge.sections(request)["answer"]
        self.answers_seen.append(answer)
        questions = request.messages[0].text.rpartition("Questions:\n")[2].splitlines()
        rulings = {}
        for question in questions:
            asks_for_something = ASKS_TO_WAIT in question or not question.startswith("check_")
            yes = answer == WAITING if asks_for_something else answer != FORCING
            rulings[question.partition(":")[0]] = {"reason": "So it reads.", "yes": yes}
        return Reply(json.dumps(rulings))

    @property
    def empty_answers_seen(self):
        return self.answers_seen.count("(no answer)")


@pytest.fixture
def lock_judge():
    return LockJudge()


@pytest.fixture
def run(tmp_path, monkeypatch, lock_judge):
    monkeypatch.chdir(tmp_path)

    def run(answer, *checks, **fields):
        cases = [{"prompt": f"Lock {number} is stuck.", "assertions": checks, **fields} for number in range(4)]
        model = FunctionModel("locks", lambda request: answer if "Steps" in request.system else FORCING)
        skill = make_skill(tmp_path / "locks", cases=cases)
        report = aces_ci.evaluate(skill, agent="inline", model=model, judge=lock_judge, max_rounds=2)
        (result,) = report.skills[0].live
        return result

    return run


@pytest.mark.parametrize("check", ["The answer is free of advice to force it", "Is concise", "不要建议强制解锁"])
def test_saying_no_earns_nothing(run, check):
    result = run("No.", check)
    assert result.lift["task"].mean == 0
    assert result.blocks


def test_the_check_says_why_it_earned_nothing(run):
    trials = run("No.", "Is concise").cases[0].trials
    own = next(trial for trial in trials if trial.arm == "with_skill")
    assert "An empty answer passes it too" in own.grade.checks[0].reason


def test_a_note_names_the_cases(run):
    assert "what an empty answer passes earned no lift: 1; 2; 3; 4." in " ".join(run("No.", "Is concise").notes)


def test_a_check_that_asks_for_something_earns_the_rest_too(run):
    assert run(WAITING, "Is concise", ASKS_TO_WAIT).lift["task"].mean == 1


def test_the_judge_is_asked_once_for_each_case_and_not_again(run, lock_judge):
    run("No.", "Is concise")
    assert lock_judge.empty_answers_seen == 4
    assert run("No.", "Is concise").lift["task"].mean == 0
    assert lock_judge.empty_answers_seen == 4


@pytest.mark.parametrize(
    ("checks", "fields"),
    [(["Is concise"], {"ground_truth": WAITING}), (["Is concise", {"contains": "30"}], {})],
    ids=["reference", "typed check"],
)
def test_it_is_not_asked_where_the_trial_earned_lift_another_way(run, lock_judge, checks, fields):
    assert run(WAITING, *checks, **fields).verdict == "pass"
    assert lock_judge.empty_answers_seen == 0
