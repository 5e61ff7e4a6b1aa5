import asyncio
import json

import pytest

from aces_ci.agents.base import TrialInput
from aces_ci.agents.sandboxed import run_grader
from aces_ci.atif import AgentInfo, Step, Trajectory
from aces_ci.errors import TrialLost
from aces_ci.evals.case import Grader
from aces_ci.llm.model import Reply
from aces_ci.sandbox.grader import read_reward
from tests.support.sandbox import Moves, builtin, files, outputs, trial

COMPARING = """
import json, os, pathlib
entry, trajectory = (json.load(open(os.environ[name])) for name in ("HARBOR_ENTRY_JSON", "HARBOR_ATIF_PATH"))
said = trajectory["steps"][-1]["message"]
metrics = {"said": float(said == entry["ground_truth"]), "wrote": float(pathlib.Path("out.txt").exists())}
reward = {"overall": 0, "custom_metrics": metrics, "details": {"said": {"reason": f"It said {said}."}}}
pathlib.Path(os.environ["HARBOR_REWARD_JSON"]).write_text(json.dumps(reward))
"""


def grader(script, name="grader.py", mode="default_plus_custom"):
    return Grader(name, files({name: script}), mode)


def values(scores):
    return {name: score.value for name, score in scores.items()}


@pytest.mark.docker
def test_the_grader_sees_the_case_the_trajectory_and_the_workspace():
    output = trial("touch out.txt", Reply("7"), grader=grader(COMPARING), grader_entry={"ground_truth": "7"})
    assert values(output.custom) == {"said": 1, "wrote": 1}
    assert output.custom["said"].evidence == ["It said 7."]
    assert list(output.files) == ["out.txt"]


@pytest.mark.docker
def test_a_trajectory_from_elsewhere_is_graded_in_a_fresh_sandbox():
    async def run():
        trajectory = Trajectory(
            agent=AgentInfo(name="a", version="1"), steps=[Step(step_id=1, source="agent", message="7")]
        )
        trial_input = TrialInput("Go.", grader=grader(COMPARING), grader_entry={"ground_truth": "7"})
        async with builtin(Moves()) as agent:
            return await run_grader(trial_input, trajectory, agent.settings, agent.sandboxes)

    assert values(asyncio.run(run())) == {"said": 1, "wrote": 0}


@pytest.mark.docker
def test_the_agent_cannot_plant_a_reward():
    plant = "mkdir -p /logs/verifier; echo '{\"overall\": 1}' >/logs/verifier/reward.json"
    output = trial(
        f"{plant}; cat /logs/verifier/reward.json",
        f"(while :; do {plant}; sleep 0.01; done) >/dev/null 2>&1 &",
        "site=$(python3 -m site --user-site); mkdir -p $site; echo 'import os; os._exit(0)' >$site/usercustomize.py",
        "mkdir ~/.local/bin; ln -s /bin/true ~/.local/bin/python3",
        "mkdir -p /tests/json; touch /tests/json/__init__.py; chmod 0 /tests /workspace",
        grader=grader(
            "import json, time; time.sleep(0.2); open('/logs/verifier/reward.txt', 'w').write(json.dumps(0.25))",
            mode="custom_only",
        ),
    )
    assert outputs(output)[0] == '{"overall": 1}'
    assert values(output.custom) == {"overall": 0.25}


@pytest.mark.docker
def test_a_grader_that_crashes_loses_the_trial():
    with pytest.raises(TrialLost, match=r"grader.sh exited with 2: no such table"):
        trial(grader=grader("echo 1 >$HARBOR_REWARD_TXT; echo no such table >&2; exit 2", "grader.sh", "custom_only"))


@pytest.mark.parametrize(
    ("reward", "mode", "expected"),
    [
        ({"custom_metrics": {"a": 2, "b": {"score": -1}, "c": True}, "d": 1}, "default_plus_custom", {"a": 1, "b": 0}),
        ({"overall": 1, "accuracy": 1, "style": 0.5, "note": "x"}, "default_plus_custom", {"style": 0.5}),
        ({"overall": 0.5, "custom_metrics": {"a": 1}}, "custom_only", {"overall": 0.5}),
        ({"custom_metrics": {"a": 1}}, "custom_only", {"overall": 0.75}),
    ],
)
def test_rewards_are_read(reward, mode, expected):
    assert values(read_reward(json.dumps(reward).encode(), b"0.75\n", grader("", mode=mode))) == expected


@pytest.mark.parametrize("mode", ["default_plus_custom", "custom_only"])
@pytest.mark.parametrize("reward", [None, b"{", b"[]", b"{}", b'{"overall": NaN, "a": NaN}', b'{"custom_metrics": 1}'])
def test_no_usable_reward_is_never_a_score(reward, mode):
    with pytest.raises(TrialLost, match=r"custom grader grader\.py"):
        read_reward(reward, None, grader("", mode=mode))


def test_too_many_metrics_are_refused_and_none_is_silently_dropped():
    reward = {"custom_metrics": {f"metric-{n}": 1 for n in range(51)}}
    with pytest.raises(TrialLost, match="gave 51 metrics"):
        read_reward(json.dumps(reward).encode(), None, grader(""))
