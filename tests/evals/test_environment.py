import pytest

from aces_ci.errors import UsageError
from aces_ci.evals.case import Environment
from aces_ci.settings import Settings
from tests.support.files import make_skill

CASES = [{"id": "a", "prompt": "Add it up.", "expected_output": "12"}]
CONFIG = """
schema_version: 1
lift-threshold: -1
harbor:
  pass_threshold: 0.1
  timeout_multiplier: 2
  agent_workdir: /app/
  resources: {cpus: 1, memory_mb: 512}
  passthrough_env: [LEDGER_TOKEN]
  setup_commands: touch ready
skill_workspace:
  mode: group
  include: [../charts, maps]
grading:
  mode: aces_plus_custom
"""


def task(name, metadata=""):
    return {
        f"evals/harbor/{name}/task.toml": f"[metadata]\n{metadata}",
        f"evals/harbor/{name}/instruction.md": "Do it.",
    }


def test_a_plain_suite_asks_for_nothing(load):
    suite = load(CASES)
    assert suite.environment == Environment()
    assert suite.grader is None
    assert suite.settings == {}


def test_config_sets_the_environment_but_never_the_gate(load, repo):
    make_skill(repo / "skills/charts")
    suite = load(CASES, {"evals/config.yml": CONFIG, "evals/grader.py": "print()\r\n", "evals/tests/key.txt": "12"})
    assert suite.environment == Environment(
        setup_commands=("touch ready",),
        variables={"LEDGER_TOKEN": "${LEDGER_TOKEN}"},
        workdir="/app",
        cpus=1,
        memory_mb=512,
    )
    assert suite.settings == {"trial_timeout": 600, "workspace_mode": "group", "support": ["skills/charts", "maps"]}
    assert Settings.load({}).with_own(suite.settings, suite.file).lift_threshold == 0.05
    assert "ignored lift-threshold, harbor.pass_threshold" in suite.warnings[0]
    grader = suite.grader
    assert grader.script == "grader.py"
    assert list(grader.files) == ["grader.py", "key.txt"]
    assert grader.mode == "default_plus_custom"
    assert grader.files["grader.py"].content == b"print()\n"


def test_packages_servers_and_the_build_context(load):
    files = {
        "scripts/requirements.txt": "six==1.17\n",
        "scripts/apt-packages.txt": "jq  # for JSON\r\nbc\n",
        "evals/environment/Dockerfile": "FROM python:3.12-slim\n",
        "evals/environment/requirements.txt": "for-the-dockerfile\n",
        "evals/environment/mcp_servers.toml": '[[mcp_servers]]\nname = "books"\nurl = "http://books:80/sse"\n',
        "evals/environment/notes.txt": "Round half to even, and only at the very end.\n",
    }
    suite = load(CASES, files)
    environment = suite.environment
    assert environment.pip_requirements == "six==1.17\n"
    assert environment.apt_packages == ("jq", "bc")
    assert environment.mcp_servers == ({"name": "books", "url": "http://books:80/sse", "transport": "sse"},)
    assert list(environment.context) == ["Dockerfile", "mcp_servers.toml", "requirements.txt"]
    assert "left out notes.txt" in suite.warnings[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"evals/config.yml": "harbor: {resources: {cpus: many}}"}, r"config\.yml: harbor\.resources\.cpus"),
        ({"evals/config.yml": "harbor: {runtime_env: ['A; B']}"}, r"config\.yml: harbor\.runtime_env"),
        ({"evals/config.yml": "grading: {mode: custom_only}"}, "needs a grader"),
        ({"evals/config.yml": "harbor: {task_source: native_harbor}"}, "needs tasks"),
        ({"evals/apt-packages.txt": "jq; reboot"}, "'jq;' is not a package name"),
        ({"evals/environment/mcp_servers.toml": '[[mcp_servers]]\nname = "x"'}, "a `url` or a `command`"),
        ({"evals/harbor/t/task.toml": "["}, r"task\.toml: invalid TOML"),
        ({"evals/harbor/t/task.toml": ""}, r"instruction\.md: there is no file"),
    ],
)
def test_mistakes(load, files, message):
    with pytest.raises(UsageError, match=message):
        load(CASES, files)


def test_harbor_tasks_are_cases(load, repo):
    (case,) = load(files=task("t")).cases
    assert case.id == "t"
    assert case.prompt == "Do it."
    assert case.gradable is True
    assert case.harbor_task == repo / "skills/row-totals/evals/harbor/t"


def test_task_source_chooses_between_a_task_and_the_case_of_its_id(load):
    def sources(choice):
        files = task("t", 'entry_id = "a"') | task("u") | {"evals/config.yml": f"harbor: {{task_source: {choice}}}"}
        return [(case.id, bool(case.harbor_task), case.reference) for case in load(CASES, files).cases]

    assert sources("evals_json") == [("a", False, "12")]
    assert sources("auto") == [("a", False, "12"), ("u", True, None)]
    assert sources("native_harbor") == [("a", True, "12"), ("u", True, None)]
