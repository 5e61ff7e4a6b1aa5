import os
import random

import pytest

from aces_ci.settings import Settings
from aces_ci.skills.changes import select_changes
from aces_ci.skills.discovery import load_skill
from aces_ci.skills.git import Repository
from tests.support.files import commit, git, make_skill, write

PRIVATE = {".env": "A=1", "references/notes.local.md": "Mine."}
PATTERNS = ".env\n*.local.md\n"


@pytest.fixture(autouse=True)
def home(root, monkeypatch):
    monkeypatch.setenv("HOME", str(root.parent))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)


def ignore(root, through, patterns=PATTERNS):
    if through.startswith("--"):
        write(root, {"../mine": patterns})
        git(root, "config", through, "core.excludesFile", "~/mine")
    else:
        write(root, {through: patterns})


def by_path(root, _):
    return list(load_skill(root / "skills/a").files)


def by_change(root, base):
    with Repository(root) as repository:
        return list(select_changes(repository, base, None, Settings()).skills[0].skill.files)


@pytest.mark.parametrize("files_of", [by_path, by_change])
@pytest.mark.parametrize("through", [".git/info/exclude", "../.config/git/ignore", "--global", "--local"])
def test_what_git_ignores_is_no_part_of_a_skill(root, through, files_of):
    base = commit(root)
    make_skill(root / "skills/a", files=PRIVATE)
    ignore(root, through)
    assert files_of(root, base) == ["SKILL.md"]


@pytest.mark.parametrize("through", [".gitignore", ".git/info/exclude", "--global"])
def test_a_named_skill_in_an_ignored_folder_counts_without_its_private_files(root, through):
    commit(root)
    make_skill(root / "skills/a", body="[Mine](../../.env)", files=PRIVATE | {"../../.env": "B=2", "run.sh": ""})
    ignore(root, through, f"{PATTERNS}skills/\n")
    assert list(load_skill(root / "skills/a").bundle.files) == ["SKILL.md", "run.sh"]


def test_a_submodule_or_nested_clone_has_its_own_rules(root):
    commit(root)
    make_skill(root / "vendor/a")
    commit(root / "vendor")
    write(root / "vendor", {"a/.env": "A=1", ".git/info/exclude": PATTERNS})
    folder = make_skill(root / "b", body="[Theirs](../vendor/a/.env)")
    assert list(load_skill(folder).bundle.files) == ["SKILL.md"]


@pytest.mark.parametrize("has_git", [True, False])
def test_a_committed_file_of_the_same_name_elsewhere_does_not_bring_one_back(root, monkeypatch, has_git):
    make_skill(root, files={"examples/.env": ""})
    commit(root)
    write(root, {".env": "A=1", ".git/info/exclude": PATTERNS})
    if not has_git:
        monkeypatch.setenv("PATH", "")
    assert list(load_skill(root).files) == ["SKILL.md", "examples/.env"]


def test_asking_git_runs_nothing_from_the_clones_configuration(root):
    make_skill(root / "a", files={".gitattributes": "* filter=x\n"})
    commit(root)
    write(root, {"../hook": f"#!/bin/sh\ntouch {root.parent}/ran\n", "a/.gitattributes": "* filter=x\n\n"})
    (root.parent / "hook").chmod(0o755)
    for key in ("core.fsmonitor", "filter.x.clean", "core.pager"):
        git(root, "config", key, str(root.parent / "hook"))
    assert list(load_skill(root / "a").files) == [".gitattributes", "SKILL.md"]
    assert not (root.parent / "ran").exists()


def test_random_rules_are_read_as_git_reads_them_with_or_without_git(root, monkeypatch):
    paths = [f"{folder}{name}" for folder in ("", "a/", "a/b/", "c/") for name in ("x.log", "y.md", ".env")]
    patterns = ["*.log", "!*.log", "b/", "!b/", "/c", ".env", "!a/.env", "a/*.md", "**/b/y.md", "!a/"]
    make_skill(root, files=dict.fromkeys(paths, ""))
    git(root, "init")
    search_path = os.environ["PATH"]
    for seed in range(15):
        chance = random.Random(seed)
        files = (".gitignore", "a/.gitignore", ".git/info/exclude")
        write(root, {file: "\n".join(chance.sample(patterns, 3)) for file in files})
        expected = git(root, "ls-files", "--others", "--exclude-standard").split()
        for programs in ("", search_path):
            monkeypatch.setenv("PATH", programs)
            assert list(load_skill(root).files) == expected, seed
