import re
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from aces_ci.cli.init import workflow
from aces_ci.github.step import Step
from tests.docs.reference import OWN_INPUTS
from tests.support.files import write
from tests.support.runner import ROOT


def test_no_input_has_a_default_that_would_override_the_settings_file():
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    assert {name for name, about in inputs.items() if "default" in about} == {"github-token", "instance", "command"}
    assert {field.alias or name for name, field in Step.model_fields.items()} == OWN_INPUTS.keys()
    assert {"agent", "model", "judge", "base-url", "lift-threshold", "live-label", "cache-dir"} <= inputs.keys()


def test_the_image_pins_every_dependency():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines)
    for wanted in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier


def published_workflows():
    found = {path.name: path.read_text() for path in (ROOT / ".github/workflows").iterdir()}
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        blocks = re.findall(r"(?s)```ya?ml\n(.*?)```", page.read_text())
        found |= {f"{page.stem}-{n}.yml": block for n, block in enumerate(blocks) if "\njobs:\n" in block}
    return found


def test_the_readme_shows_no_workflow_but_the_one_that_init_writes():
    assert {text for name, text in published_workflows().items() if name.startswith("README")} <= {workflow()}


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["actionlint"], marks=pytest.mark.needs("actionlint")),
        pytest.param(["zizmor", "--offline", "--strict-collection", "."], marks=pytest.mark.needs("zizmor")),
    ],
    ids=lambda command: command[0],
)
def test_every_workflow_and_recipe_passes(tmp_path, command):
    workflows = published_workflows()
    assert workflow() in workflows.values()
    write(tmp_path / ".github/workflows", workflows)
    write(tmp_path, {"action.yml": (ROOT / "action.yml").read_text(), "Dockerfile": "", ".git/HEAD": ""})
    linted = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr
