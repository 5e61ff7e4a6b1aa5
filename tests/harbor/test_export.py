import json
import subprocess
import time

import pytest

from aces_ci.agents.harbor import verifier
from aces_ci.evals.loading import load_suite
from aces_ci.evals.typed_checks import decide_check, workspace_globs
from aces_ci.grading.earning import only_saying
from aces_ci.results.trial import ProducedFile
from aces_ci.skills.discovery import load_skill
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


INPUTS = {"old.txt": "7431\n", "data/rows.csv": "TODO\n"}
CHECKS = [
    {"type": "file_not_exists", "path": "old.txt"},
    {"type": "file_not_exists", "path": "*.csv"},
    {"type": "file_not_exists", "path": "*.pyc"},
    {"type": "file_exists", "path": "old.txt"},
    {"type": "file_exists", "path": "./new.txt"},
    {"type": "file_exists", "path": "/new.txt"},
    {"type": "file_exists", "path": "old.txt", "workspace": True},
    {"type": "file_exists", "path": "rows.csv", "workspace": True},
    {"type": "contains", "path": "*.txt", "value": "7431"},
    {"type": "contains", "path": "*.txt", "value": "7431", "workspace": True},
    {"type": "not_contains", "path": "**/*.csv", "value": "TODO", "workspace": True},
    {"type": "regex", "path": "new.txt", "value": "^done$"},
    {"type": "regex", "path": "new.txt", "value": "^done$", "flags": "m"},
    {"type": "regex", "value": "74", "times": 1},
    {"type": "regex", "value": "74", "times": 2},
    {"type": "regex", "value": r"caf\w"},
    {"type": "not_contains", "value": "cafe\N{COMBINING ACUTE ACCENT}"},
    {"type": "not_contains", "value": "STRASSE", "ignore_case": True},
    {"type": "not_contains", "value": "new.txt", "in": "paths"},
]
WORK = {
    "nothing": {},
    "new files": {"new.txt": "done\n", "deep/new.txt": "done\n"},
    "a deep file": {"deep/new.txt": "done"},
    "deletions": dict.fromkeys(INPUTS),
    "a move": {"old.txt": None, "moved/old.txt": "7431\n"},
    "an edit": {"data/rows.csv": "1\n"},
}
ANSWER = "7431 or 7432, at the café in the Straße."


def case_with(tmp_path, checks):
    files = [{"path": path, "content": text} for path, text in INPUTS.items()]
    skill = load_skill(make_skill(tmp_path / "ports", cases=[{"prompt": "Tidy.", "files": files, "checks": checks}]))
    (case,) = load_suite(skill, skill.settings).cases
    return case


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The working directory, with the inputs, as a trial starts."""
    write(tmp_path / "workspace", INPUTS)
    write(tmp_path, {"started": ""})
    time.sleep(0.02)  # for the file system's clock to move on
    monkeypatch.setattr(verifier, "STARTED", tmp_path / "started")
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path / "workspace"


@pytest.mark.parametrize("work", WORK)
def test_the_verifier_decides_each_check_as_a_live_run_does(tmp_path, workspace, work):
    checks = case_with(tmp_path, CHECKS).checks
    written = {path: text for path, text in WORK[work].items() if text}
    write(workspace, written | {"__pycache__/tidy.pyc": ""})
    for path in WORK[work].keys() - written:
        (workspace / path).unlink()
    held = {path: ProducedFile(size=1, text=text) for path, text in (INPUTS | WORK[work]).items() if text}
    output = only_saying(ANSWER)
    output.files = {path: held[path] for path in written}
    output.checked_files = dict.fromkeys(workspace_globs(checks), held)
    exported = [verifier.passes({"type": check.type, **check.arguments}, ANSWER) for check in checks]
    assert exported == [decide_check(check, output).passed for check in checks]


@pytest.mark.parametrize(
    "check",
    [
        {"type": "not_contains", "values": ["guess"], "in": "commit_message"},
        {"type": "not_contains", "values": ["guess"], "in": "diff"},
        {"type": "not_contains", "values": ["guess"], "path": "claim.xlsx"},
        {"type": "not_contains", "values": ["guess"], "path": "claim.pdf"},
        {"type": "not_regex", "values": [r"\pL"]},
        {"type": "not_regex", "values": ["[[:alpha:]]"]},
    ],
)
def test_a_check_that_the_verifier_cannot_decide_makes_the_reward_partial(workspace, check):
    write(workspace, {"claim.xlsx": b"PK\x03\x04\0\xff", "claim.pdf": "%PDF-1.4 <6775657373>"})
    failing = {"type": "contains", "values": ["7431"]}
    plan = {"checks": [check, failing], "grader": None, "whole": True}
    assert verifier.reward_for(plan, "Done.") == {"partial_reward": 0}


def test_export_says_that_a_check_on_a_diff_is_not_scored(tmp_path):
    case_with(tmp_path, [TYPED[0], {"type": "not_contains", "value": "guess", "in": "diff"}])
    assert aces(tmp_path, "export", "ports", "out").out.endswith("partial_reward only\n")
