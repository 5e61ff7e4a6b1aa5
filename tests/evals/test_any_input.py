"""Whatever is put in another tool's suite, it loads or gets an error that names its file."""

import copy

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aces_ci.errors import UsageError
from aces_ci.evals.typed_checks import decide_check
from tests.support import trajectories as t

EVALS = "skills/row-totals/evals"
FILE = {"source": "file", "path": "a.txt"}
CLAUDE = {
    "name": "sum",
    "tags": ["a"],
    "execution": {"prompt": "Add.", "env": {}},
    "context": {"scaffold_script": "go.sh", "add_dirs": ["data"]},
    "graders": [
        {"type": "regex", "pattern": "a", "flags": "i", "match": "count:1", "target": FILE, "weight": 2},
        {"type": "tool_used", "tool": "Skill", "input_match": "row", "min": 1, "max": 2, "arm": "both"},
        {"type": "tool_order", "before": {"tool": "Bash", "input_match": "a"}, "after": "Write"},
        {"type": "file_exists", "path": "a.txt", "exists": False},
        {"type": "llm", "criteria": "Is right", "focus": FILE},
    ],
}
CRITERIA = {"context": "a", "checklist": [{"name": "a", "description": "Is right", "max_score": 1}]}
FIXTURE = {"type": "directory", "path": "data", "installPath": "."}
SCENARIO = {"include": ["data"], "setup": ["go.sh"], "fixtures": {"code": FIXTURE}}
GIT = {"type": "worktree", "ref": "HEAD", "source": "."}
ENVIRONMENT = {"files": [{"src": "sum", "dest": "."}], "commands": ["true"], "git": GIT}
STIMULUS = {
    "turns": ["Add.", {"role": "user", "content": "Yes."}],
    "attachments": ["sum/go.sh"],
    "constraints": {"expect_tools": ["bash"]},
    "graders": [
        {"type": "skill-invocation", "config": {"required": ["row-totals"]}},
        {"type": "file-not-contains", "config": {"path": "go.sh", "value": "a", "negate": True}},
        {"type": "tool-calls", "config": {"required": [{"name": "bash", "command": "a"}], "disallowed": ["view"]}},
    ],
}
SCENARIOS = {
    "prompt": "Add.",
    "setup": {"copy_test_files": True, "files": [{"path": "a", "source": "sum/go.sh"}], "commands": ["true"]},
    "assertions": [{"type": "file_contains", "path": "a", "value": "a"}],
}
EVALUATION = {
    "prompt": "Add.",
    "skill_should_trigger": True,
    "files_exist": ["a"],
    "unexpected_behavior": ["Guesses"],
    "assertions": ["response_contains:a", {"type": "regex", "value": "a", "in": "diff", "times": 1}],
}
SUITES = {
    "claude": {"sum/case.yaml": CLAUDE},
    "tessl": {"sum/criteria.json": CRITERIA, "sum/scenario.json": SCENARIO},
    "vally": {"eval.yaml": {"environment": ENVIRONMENT, "stimuli": [STIMULUS]}},
    "dotnet": {"eval.yaml": {"scenarios": [SCENARIOS]}},
    "skillscope": {"evals.json": {"evaluations": [EVALUATION]}, "triggers.json": {"should_trigger": ["Add."]}},
}
AROUND = {"sum/task.md": "Add.", "sum/go.sh": "cp ../data/a .", "sum/data/a.txt": "a"}
ODD_TEXTS = st.sampled_from(["", ".", "..", "/", "../../../../..", "/etc", "(", "[", "!", "a\\", "\0", "*", "a/"])
SCALARS = st.none() | st.booleans() | st.integers(-1, 3) | st.floats(0, 2) | ODD_TEXTS | st.text(max_size=5)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.sampled_from(["type", "path", "a"]), SCALARS)
TRIAL = t.outcome(t.call("Bash", command="a"), "a", files={"a.txt": "a"})


def places(value):
    """Lists each value in a document, as its container and its key."""
    if not isinstance(value, dict | list):
        return []
    keys = value if isinstance(value, dict) else range(len(value))
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@pytest.mark.parametrize("tool", SUITES)
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_changed_value_never_crashes_a_reader(load, write, tool, data):
    files = copy.deepcopy(SUITES[tool])
    container, key = data.draw(st.sampled_from(places(files)))
    container[key] = data.draw(VALUES)
    write({f"{EVALS}/{path}": content for path, content in (AROUND | files).items()})
    try:
        suite = load()
    except UsageError as error:
        assert str(error).startswith(EVALS)
        return
    for case in suite.cases if suite else ():
        assert not any(path.startswith(("/", "../")) for path in case.inputs)
        for check in case.checks:
            if check.type != "prose":
                decide_check(check, TRIAL)
