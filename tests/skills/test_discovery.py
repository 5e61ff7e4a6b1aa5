import os
from pathlib import Path

import pytest

from aces_ci.errors import UsageError
from aces_ci.settings import Settings
from aces_ci.skills.discovery import find_skills, load_skill, select_paths
from tests.support.files import commit, make_skill, write

REAL = [
    "top",
    "skills/group/deep",
    ".claude/skills/hidden",
    "skills/test",
    "skills/test/unit",
    "skills/templates",
    "skills/testing/pytest",
    "skills/templates-pack/letter",
    "plugins/test/skills/runner",
    "examples/skills/demo",
    "examples/plain",
    "skills/host",
    "skills/host/sub",
    "skills/host/skills/examples",
    "skills/技能",
]
FIXTURES = [
    "tests/skills/a",
    "tools/test-fixtures/b",
    "templates/c",
    "skills/fixtures/d",
    "skills/host/evals/mock-skills/e",
    "skills/host/assets/f",
    "skills/host/examples/g",
    "skills/host/template",
]


def make(root, *folders):
    for folder in folders:
        make_skill(root / folder)


def found(*paths, **settings):
    return [skill.path for skill in find_skills([Path(path) for path in paths], Settings(**settings))]


def test_skills_are_found_anywhere_and_fixtures_are_named_in_a_note(root):
    make(root, *REAL, *FIXTURES)
    selection = select_paths([root], Settings())
    assert [each.skill.path for each in selection.skills] == sorted(REAL)
    (note,) = selection.notes
    assert all(fixture in note for fixture in FIXTURES)


def test_a_named_path_is_always_a_skill(root):
    make(root, "tests/fixtures/a", "node_modules/pack/b", "ignored/c")
    write(root, {".gitignore": "ignored/\n"})
    commit(root)
    for path in ("tests/fixtures/a", "tests/fixtures/a/SKILL.md", "tests/fixtures"):
        assert found(path) == ["tests/fixtures/a"]
    assert found("tests/fixtures/a", exclude=["tests"]) == ["tests/fixtures/a"]
    assert list(load_skill(Path("ignored/c")).files) == ["SKILL.md"]
    assert found("node_modules/pack/b") == ["node_modules/pack/b"]


def test_include_brings_back_only_the_fixtures_that_it_names(root):
    make(root, "templates/letter", "skills/a", "skills/b", "skills/a/evals/mock")
    assert found(".", include=["templates/*", "skills/**"], exclude=["b"]) == ["skills/a", "templates/letter"]
    assert found(".", include=["mock"]) == ["skills/a/evals/mock"]


def test_a_symlinked_skill_counts_once(root):
    make(root, "skills/a", "templates/b")
    for link, target in {
        ".claude/skills/a": "../../skills/a",
        ".claude/skills/b": "../../templates/b",
        ".agents/skills": "../skills",
        "skills/loop": "..",
    }.items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        (root / link).symlink_to(target)
    assert found(".") == found(".claude") == ["skills/a", "templates/b"]
    assert found(".agents/skills", "skills/a") == ["skills/a"]


def test_near_misses_are_named_in_notes(root):
    make(root, "skills/a", "../elsewhere")
    write(root, {"skills/lower/skill.md": "", "skills/a/references/skill.md": ""})
    (root / "skills/away").symlink_to("../../elsewhere")
    selection = select_paths([Path()], Settings())
    assert [each.skill.path for each in selection.skills] == ["skills/a"]
    assert [note.rpartition(": ")[2] for note in selection.notes] == ["skills/away.", "skills/lower/skill.md."]


def test_the_root_is_the_repository_else_the_working_directory_else_the_path(root):
    make(root, "plain/a", "clone/skills/b", "../away/c")
    commit(root / "clone")
    assert load_skill(Path("clone/skills/b")).root == root / "clone"
    assert load_skill(Path("plain/a")).root == root
    assert load_skill(Path("../away/c")).root == root.parent / "away/c"


def test_the_catalog_holds_the_whole_repository(root):
    make(root, *REAL, *FIXTURES)
    selection = select_paths([Path("top")], Settings())
    assert [skill.path for skill in selection.catalog()] == sorted(REAL)
    included = select_paths([Path("top")], Settings(include=["top", "skills/host/assets/f"]))
    assert [skill.path for skill in included.catalog()] == ["skills/host/assets/f", "top"]


def test_a_name_that_is_not_utf8_can_be_reported(root):
    write(root, {os.fsdecode(b"caf\xe9/SKILL.md"): "", os.fsdecode(b"caf\xe9/\xff.md"): ""})
    (skill,) = find_skills([root], Settings())
    assert skill.path == "caf\\xe9"
    assert list(skill.files) == ["SKILL.md", "\\xff.md"]


@pytest.mark.parametrize(("path", "said"), [("no", "no such file"), ("a.md", "not a skill"), (".", "found no folder")])
def test_finding_nothing_is_an_error_and_not_a_pass(root, path, said):
    write(root, {"a.md": ""})
    with pytest.raises(UsageError, match=said):
        select_paths([Path(path)], Settings())
