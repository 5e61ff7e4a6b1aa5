import json
import subprocess

import pytest

from aces_ci.agents.harbor import verifier
from tests.support.command import aces
from tests.support.files import make_skill, write

TYPED = [
    {"type": "contains", "value": "7431"},
    {"type": "not_regex", "value": r"\bguess"},
    {"type": "equals", "value": "7431", "path": "*.txt"},
    {"type": "file_not_exists", "path": "junk/"},
]
CASES = [
    {"id": "../typed", "question": "Which port?", "assertions": TYPED, "files": ["evals/files/old.txt"]},
    {"id": "mixed", "question": "Which one?", "assertions": [TYPED[0], "The answer is polite"]},
    {"id": "judged", "question": "Which?", "ground_truth": "7431"},
]


@pytest.fixture
def tasks(tmp_path):
    extra = {"evals/files/old.txt": "7431", "evals/config.yml": "harbor: {runtime_env: {A: 'say \"b\"'}}"}
    make_skill(tmp_path / "ports", cases=CASES, files=extra)
    ran = aces(tmp_path, "export", "ports", "out")
    notes = [line.rpartition(": ")[2] for line in ran.out.splitlines()]
    assert notes == ["reward", "partial_reward only", "no reward, as code can decide nothing"], ran.err
    return sorted((tmp_path / "out/tasks").iterdir())


def test_exported_tasks_load_in_harbor(harbor, tasks, tmp_path):
    from harbor.models.task.task import Task

    for task, case in zip(map(Task, tasks), CASES, strict=True):
        assert task.instruction.startswith(case["question"])
        assert task.config.environment.env == {"A": 'say "b"'}
    assert [path.name for path in (tmp_path / "out/skills/ports").iterdir()] == ["SKILL.md"]


def test_export_overwrites_nothing(tasks, tmp_path):
    ran = aces(tmp_path, "export", "ports", "out")
    assert ran.code == 2
    assert "not empty" in ran.err


@pytest.mark.docker
@pytest.mark.parametrize(
    ("number", "answer", "work", "reward"),
    [
        (0, "It is 7431.", "echo 7431 > port.txt", {"reward": 1}),
        (0, "I guess 7431.", "mkdir junk; touch junk/a", {"reward": 0.25}),
        (0, "", "true", {"reward": 0}),
        (1, "7431", "true", {"partial_reward": 1}),
        (2, "7431", "true", None),
    ],
)
def test_the_verifier_gives_no_free_pass(tasks, number, answer, work, reward):
    write(tasks[number], {"log.json": json.dumps({"steps": [{"source": "agent", "message": answer}]})})
    script = f"""mkdir -p /logs/agent /logs/verifier /workspace; cd /workspace; echo 7431 > old.txt
    cp -r /task/tests /tests; cp /task/log.json /logs/agent/trajectory.json; touch /opt/aces-started; sleep 0.05
    {work}; /tests/test.sh; cat /logs/verifier/reward.*"""
    docker = ["docker", "run", "--rm", "--network", "none", "-v", f"{tasks[number]}:/task:ro", "python:3.12-slim"]
    ran = subprocess.run([*docker, "bash", "-c", script], capture_output=True, text=True)
    assert json.loads(ran.stdout or "null") == reward, ran.stderr
    assert reward or "Nothing in this case can be decided" in ran.stderr


def test_the_verifier_leaves_out_what_is_no_metric_as_our_own_grading_does(tmp_path, monkeypatch):
    monkeypatch.setattr(verifier, "LOGS", tmp_path)
    write(tmp_path, {"reward.json": json.dumps({"style": 0.5, "note": "fine", "checked": True, "overall": 1})})
    assert verifier.graded({"command": ["true"], "env": {}, "reserved": ["overall"], "alone": False}) == 0.5
