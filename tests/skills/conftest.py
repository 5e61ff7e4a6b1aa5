import pytest


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The working directory, with room beside it for files that are outside."""
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    return tmp_path / "repo"
