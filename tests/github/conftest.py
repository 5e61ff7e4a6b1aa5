import pytest

from tests.support.github_server import GitHubServer
from tests.support.model_server import ModelServer
from tests.support.runner import Project


@pytest.fixture
def github(tmp_path):
    with GitHubServer(tmp_path / "github", private=True) as server:
        yield server


@pytest.fixture
def project(tmp_path, github):
    return Project(tmp_path, github)


@pytest.fixture
def model(project):
    """Gives the project's workflow a key, and the inline agent."""
    with ModelServer() as server:
        project.inputs = {
            "agent": "inline",
            "model": "openai/scripted",
            "base_url": f"{server.url}/v1",
            "rubric": False,
        }
        # With the address beside the key, a test that drops the inputs still reaches only this server.
        project.secrets = {"OPENAI_API_KEY": "loopback-model-key", "OPENAI_BASE_URL": f"{server.url}/v1"}
        yield server
