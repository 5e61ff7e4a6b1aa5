import json

import pytest

from aces_ci.evals.loading import load_suite
from aces_ci.settings import Settings
from aces_ci.skills.discovery import load_skill
from tests.support.files import make_skill

PARTS = {
    "scripts/sum_rows.py": "import sys\nprint(sum(map(int, sys.stdin)))\n",
    "references/rounding.md": "Round half to even, and only at the very end.\n",
}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    return tmp_path / "repo"


@pytest.fixture
def load(repo):
    """Writes the skill `row-totals` and reads its suite."""

    def load(cases=None, files=None, name="row-totals", **flags):
        folder = make_skill(repo / "skills" / name, cases=cases, files=PARTS | (files or {}))
        settings = Settings.load(flags)
        return load_suite(load_skill(folder, settings), settings)

    return load


@pytest.fixture
def one(load):
    """The case with these fields."""
    return lambda with_files=None, **fields: load([{"prompt": "Add it up."} | fields], with_files).cases[0]


@pytest.fixture
def write(repo):
    """Writes files by their paths in the repository. Anything but text is written as JSON, which is YAML too."""

    def write(files):
        for path, content in files.items():
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_text(content if isinstance(content, str) else json.dumps(content))

    return write
