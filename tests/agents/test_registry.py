"""What follows from each harness's one description."""

from pathlib import Path

import pytest

from aces_ci.agents.registry import HARNESSES, pairings
from aces_ci.errors import UsageError
from aces_ci.llm.endpoint import Endpoint
from aces_ci.settings import Settings

DOCS = (Path(__file__).parents[2] / "docs/agents.md").read_text()


def harness(name, versions):
    return HARNESSES[name](Endpoint("openai", "m", None), Settings(agent_versions=versions), None)


@pytest.mark.parametrize("name", HARNESSES)
def test_another_version_is_another_image_and_reuses_no_trials(name):
    other = harness(name, {name: "9.9.9"})
    assert "9.9.9" in other.layer.stages
    assert other.identity() != harness(name, {}).identity()


@pytest.mark.parametrize("name", HARNESSES)
def test_the_docs_give_the_pinned_version(name):
    spec = HARNESSES[name].spec
    (row,) = [line for line in DOCS.splitlines() if line.startswith(f"| `{name}` | `{spec.package}")]
    assert spec.version in row


@pytest.mark.parametrize("version", ["latest", "1.2.3 && id", "1.2.3\n"])
def test_a_version_must_be_exact(version):
    with pytest.raises(UsageError, match="agent-versions"):
        harness("codex", {"codex": version})


def test_a_version_must_be_for_a_known_harness():
    with pytest.raises(UsageError, match="`agent-versions` names 'codx'"):
        pairings(Settings(agent=["codex"], model=["openai/m"], agent_versions={"codx": "1.2.3"}))
