import json
import random
from pathlib import Path

import pytest

from aces_ci.settings import Settings, SettingsFile, matches
from aces_ci.settings.globs import rebased, seen_from
from tests.support.command import aces
from tests.support.files import commit, git, make_skill, write

NEEDS_AN_AUTHOR = "house-rules: {author: true}\n"


def scanned(folder, *command):
    ran = aces(folder, *(command or ["scan"]), "--format", "json")
    return {skill["name"]: json.dumps(skill["findings"]) for skill in ran.json["skills"]}


def loaded(**flags):
    return Settings.load(flags, SettingsFile.nearest())


@pytest.mark.parametrize("name", [".aces.yml", ".aces.yaml"])
@pytest.mark.parametrize("folder", [".", "skills", "skills/ports"])
def test_the_roots_file_is_obeyed_from_anywhere_in_the_clone(clone, name, folder):
    assert "author" not in scanned(clone / folder)["ports"]
    write(clone, {name: NEEDS_AN_AUTHOR})
    assert "author" in scanned(clone / folder)["ports"]


def test_also_with_no_git(tmp_path):
    make_skill(tmp_path / "skills/totals")
    write(tmp_path, {".aces.yml": NEEDS_AN_AUTHOR})
    assert "author" in scanned(tmp_path / "skills")["totals"]


def test_a_file_above_the_clone_is_not_its_own(clone):
    write(clone.parent, {".aces.yml": "strict: true\n"})
    assert not loaded().strict


def test_the_nearest_file_wins(clone, monkeypatch):
    write(clone, {".aces.yml": "max-turns: 1\n", "skills/.aces.yml": "max-turns: 2\n"})
    monkeypatch.chdir(clone / "skills/ports")
    assert loaded().max_turns == 2


def test_two_files_are_ambiguous(clone):
    write(clone, {".aces.yml": "", ".aces.yaml": ""})
    assert "both .aces.yml and .aces.yaml" in aces(clone, "scan").err


def test_a_link_that_leaves_the_clone_is_not_read(clone):
    write(clone.parent, {"private.yml": "hidden-word: 1\n"})
    (clone / ".aces.yml").symlink_to(clone.parent / "private.yml")
    ran = aces(clone, "scan")
    assert "does not lead to a file in this clone" in ran.err
    assert "hidden-word" not in ran.err


@pytest.mark.parametrize("command", [["scan"], ["check", "--base", "main"]], ids=lambda command: command[0])
def test_its_globs_start_at_the_file(clone, command):
    sections = "skills:\n  /skills/totals: {house-rules: {author: true}}\n"
    write(clone, {".aces.yaml": f"exclude: [skills/ports, /totals]\n{sections}"})
    commit(clone)
    git(clone, "checkout", "-b", "topic")
    write(clone, {"skills/ports/notes.md": "More."})
    make_skill(clone / "skills/totals")
    found = scanned(clone / "skills", *command)
    assert list(found) == ["totals"]
    assert "author" in found["totals"]


def test_a_flags_globs_start_at_the_working_directory(clone):
    write(clone, {".aces.yml": "strict: false\n"})
    make_skill(clone / "skills/totals")
    assert list(scanned(clone / "skills", "scan", "--exclude", "/ports")) == ["totals"]


def test_its_paths_start_at_the_file(clone):
    write(clone, {".aces.yml": "output: out\n"})
    aces(clone / "skills", "scan")
    assert (clone / "out/report.json").is_file()


def test_so_do_a_skills_neighbours(clone, monkeypatch):
    write(clone, {".aces.yml": "skills:\n  skills/ports: {support: [shared/registry, by-name]}\n"})
    monkeypatch.chdir(clone / "skills/ports")
    by_path, by_name = loaded().for_skill(".").support
    assert matches([by_path], "../../shared/registry")
    assert by_name == "by-name"


def test_globs_select_the_same_skills_from_any_folder(tmp_path, monkeypatch):
    chance = random.Random(7)
    (tmp_path / "a/b").mkdir(parents=True)
    for _ in range(500):
        globs = [
            chance.choice(["", "", "!"])
            + chance.choice(["", "/", "./"])
            + "/".join(chance.choices(["a", "b", "c*", "*", "**"], k=chance.randint(1, 3)))
            + chance.choice(["", "/"])
            for _ in range(chance.randint(1, 3))
        ]
        path = "/".join(chance.choices(["a", "b", "cd"], k=chance.randint(1, 3)))
        below, up = chance.choice([("a", ".."), ("a/b", "../..")])
        monkeypatch.chdir(tmp_path)
        expected = matches(globs, path)
        from_below = seen_from(Path(below), path)
        monkeypatch.chdir(below)
        assert matches([rebased(glob, Path(up)) for glob in globs], from_below) == expected, (globs, path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(clone, encoding):
    write(clone, {".aces.yml": "strict: yes\r\nrubric: no\r\nmax-turns: 7\r\n".encode(encoding)})
    assert loaded().model_dump() == Settings(strict=True, rubric=False, max_turns=7).model_dump()


def test_text_that_looks_like_a_number_stays_as_written():
    settings = Settings.load({}, b"agent-versions: {codex: 1.10}\nrelease-tags: [2024, 010]\n")
    assert settings.agent_versions == {"codex": "1.10"}
    assert settings.release_tags == ["2024", "010"]
