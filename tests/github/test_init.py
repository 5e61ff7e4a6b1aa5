import json
import subprocess
import sys

import pytest

from aces_ci.cli.init import ACTION, WORKFLOW
from tests.support.command import aces
from tests.support.files import commit, make_skill, write


def test_the_workflow_goes_at_the_repositorys_root(tmp_path):
    commit(tmp_path)
    ran = aces(make_skill(tmp_path / "skills/a"), "init")
    assert (ran.code, "Require the check `aces-ci`" in ran.out) == (0, True)
    assert f"uses: {ACTION} " in (tmp_path / WORKFLOW).read_text()
    assert aces(tmp_path, "init").code == 0


def test_nothing_is_replaced_without_force(tmp_path):
    commit(tmp_path)
    write(tmp_path, {WORKFLOW: "mine"})
    ran = aces(tmp_path, "init")
    assert (ran.code, "--force" in ran.err, (tmp_path / WORKFLOW).read_text()) == (2, True, "mine")
    assert aces(tmp_path, "init", "--force", "--action", "example/gate@v1").code == 0
    assert "uses: example/gate@v1 " in (tmp_path / WORKFLOW).read_text()


@pytest.mark.parametrize("arguments", [("--action", "a/b@v1\n      - run: x"), ("--action", "a/b"), ("--grader", ".")])
def test_a_bad_argument_writes_nothing(tmp_path, arguments):
    assert (aces(tmp_path, "init", *arguments).code, list(tmp_path.iterdir())) == (2, [])


def test_a_new_grader_fails_until_it_is_filled_in(tmp_path):
    make_skill(tmp_path / "a", cases=[{"id": "one", "prompt": "Go."}])
    assert aces(tmp_path, "init", "--grader", "a").code == 0
    grader, reward = tmp_path / "a/evals/grader.py", tmp_path / "reward.json"
    write(tmp_path, {"given.json": "{}"})
    variables = {"HARBOR_ENTRY_JSON": "given.json", "HARBOR_ATIF_PATH": "given.json", "HARBOR_REWARD_JSON": reward}

    def grade():
        return subprocess.run([sys.executable, grader], cwd=tmp_path, env=variables, capture_output=True, text=True)

    assert ("not filled in" in (ran := grade()).stderr, ran.returncode, reward.exists()) == (True, 1, False)
    grader.write_text(grader.read_text().replace("raise SystemExit(", "return 0.5, ("))
    assert grade().returncode == 0
    assert json.loads(reward.read_text())["custom_metrics"]["result"]["score"] == 0.5


def test_a_new_task_is_a_case_whose_verifier_fails(tmp_path):
    make_skill(tmp_path / "a")
    assert aces(tmp_path, "init", "--task", "a").code == 0
    assert [case["id"] for case in aces(tmp_path, "cases", "a", "--format", "json").json["cases"]] == ["first-task"]
    task = tmp_path / "a/evals/harbor/first-task"
    assert subprocess.run(["bash", task / "tests/test.sh"], capture_output=True).returncode == 1
    write(task, {"tests/test.sh": "mine"})
    (task / "instruction.md").unlink()
    assert (aces(tmp_path, "init", "--task", "a").code, (task / "instruction.md").exists()) == (2, False)
