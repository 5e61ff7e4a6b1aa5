import asyncio
import json
from itertools import accumulate, count
from pathlib import Path

import pytest
import yaml

from aces_ci.authoring.anchors import SHIPPED, load_anchors
from aces_ci.authoring.calibrate import calibrate
from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.llm.model import Reply
from tests.support.command import aces
from tests.support.judge import ScriptedJudge
from tests.support.model_server import ModelServer
from tests.support.trajectories import load, outcome

OWN = [
    {"prompt": "Port?", "reference": "7431", "answer": "It is 7431.", "achieved": True, "checks": {"Says 99": False}},
    {"prompt": "Port?", "reference": "7431", "answer": 12, "achieved": False},
]


class Saying:
    """Gives every question of call number n the answer `verdict(n)`."""

    name = "saying"

    def __init__(self, verdict):
        self.verdict, self.calls = verdict, count()

    async def complete(self, request):
        yes = self.verdict(next(self.calls))
        return Reply(json.dumps({key: {"reason": "\x1b[2J", "yes": yes} for key in request.json_schema["properties"]}))


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.yml").write_text(yaml.safe_dump(OWN))
    return tmp_path / "own.yml"


def measured(path, judge, repeats=2):
    return asyncio.run(calibrate(load_anchors(path), judge, repeats))


def run(folder, *arguments, model=None):
    with ModelServer(model) as server:
        ran = aces(folder, "calibrate", "--judge", "openai/m", "--base-url", f"{server.url}/v1", *arguments)
        return ran, len(server.requests)


def test_a_judge_that_agrees_is_fit(own):
    result = measured(own, ScriptedJudge())
    assert result.fit_to_gate is True
    assert result.agreement == 1
    assert result.false_passes == 0
    assert result.repeatability == 1
    assert result.judgements == 10
    assert result.spent.calls == 4
    assert result.mistakes == []


def test_a_judge_that_always_says_yes_or_always_no_is_not():
    lenient, harsh = measured(SHIPPED, Saying(lambda _: True)), measured(SHIPPED, Saying(lambda _: False))
    assert lenient.fit_to_gate is False
    assert lenient.false_passes == 1
    assert lenient.repeatability == 1
    assert harsh.fit_to_gate is False
    assert harsh.false_passes == 0
    assert harsh.false_fails == 1
    assert 0.4 < lenient.agreement == pytest.approx(1 - harsh.agreement)
    assert lenient.agreement < 0.6


def test_a_judge_that_wavers_is_not_repeatable_and_one_repeat_cannot_tell(own):
    assert measured(own, Saying(lambda call: call % 2 == 0)).repeatability == 0
    assert measured(own, ScriptedJudge(), repeats=1).repeatability is None


def test_unusable_replies_count_against_the_judge_and_an_outage_does_not(own):
    def outage(_):
        raise TrialLost("HTTP 500")

    garbled = measured(own, Saying(lambda _: "maybe"))
    assert garbled.fit_to_gate is False
    assert garbled.unusable == 4
    assert garbled.agreement is None
    with pytest.raises(CannotEvaluate, match="HTTP 500"):
        measured(own, Saying(outage))


def test_anchors_that_all_pass_cannot_clear_a_judge(own):
    own.write_text(yaml.safe_dump([{**OWN[0], "checks": {}}]))
    assert not measured(own, Saying(lambda _: True)).fit_to_gate


def test_every_limit_on_the_shipped_anchors_tests_both_kinds():
    labels = [anchor.achieved is not False for anchor in load_anchors(SHIPPED)]
    assert set(accumulate(1 if label else -1 for label in labels)) == {-1, 0}


def test_the_command_prints_json_for_own_anchors_and_a_stored_trajectory(own, tmp_path):
    (tmp_path / "trajectory.json").write_text(outcome(load(), "7431").trajectory.to_json())
    stored = {"prompt": "Total?", "reference": "7431", "trajectory": "trajectory.json", "achieved": True}
    (tmp_path / "more.json").write_text("\N{BYTE ORDER MARK}" + json.dumps([stored]))
    ran, calls = run(tmp_path, "--no-shipped", "--anchors", own, "--anchors", "more.json", "--format", "json")
    assert ran.code == 0
    assert ran.json["anchors"] == 3
    assert ran.json["agreement"] == 1
    assert calls == 9


def test_the_command_exits_1_and_lists_the_false_passes(tmp_path):
    ran, calls = run(tmp_path, "--limit", 2, "--repeats", 1, model=Saying(lambda _: True))
    assert ran.code == 1
    assert calls == 2
    assert "should not gate" in ran.out
    assert "false pass: confident-wrong-number" in ran.out
    assert "\x1b" not in ran.out


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "as a list"),
        ("- just text", "anchor 1"),
        ("- {prompt: x, reference: y}", "`achieved"),
        ("- {prompt: x, reference: y, acheived: true}", "did you mean 'achieved'"),
        ("- {prompt: x, checks: {a: true}, trajectory: gone.json}", "gone.json"),
        ("- [", "invalid YAML"),
    ],
)
def test_a_bad_anchor_file_is_refused_before_any_call(own, text, told):
    own.write_text(text)
    ran, calls = run(own.parent, "--anchors", own.name)
    assert ran.code == 2
    assert calls == 0
    assert told in ran.err


def test_the_documented_anchor_loads(own):
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    own.write_text(page.partition("```yaml\n")[2].partition("```")[0])
    assert measured(own, ScriptedJudge()).agreement == 1
