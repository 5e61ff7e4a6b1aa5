import pytest

from tests.support.command import aces


@pytest.fixture
def scan(tmp_path):
    """Runs `aces-ci scan` in the test's folder, and gives each skill's report by its path."""

    def run(*arguments):
        ran = aces(tmp_path, "scan", "--format", "json", *arguments)
        assert ran.code in (0, 1), ran.err
        return {skill["path"]: skill for skill in ran.json["skills"]}

    return run
