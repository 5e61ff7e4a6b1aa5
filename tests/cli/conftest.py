import pytest

from tests.support.files import git
from tests.support.live import port_skill
from tests.support.model_server import ModelServer


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A git clone with one skill, as the working directory."""
    root = tmp_path / "clone"
    port_skill(root / "skills" / "ports")
    git(root, "init")
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
