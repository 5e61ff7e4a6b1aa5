import os
import shutil

import pytest

from aces_ci.settings import Settings
from aces_ci.skills.changes import base_of, select_changes
from aces_ci.skills.discovery import load_skill
from aces_ci.skills.git import Repository
from tests.support.command import aces
from tests.support.files import commit, git, make_skill, write


def statuses(selection):
    return {each.skill.path: each.status for each in selection.skills}


def changes(root, base, head=None, **settings):
    with Repository(root) as repository:
        return statuses(select_changes(repository, base, head, Settings(**settings)))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("skills/a/.hidden/deep/é.txt", ["skills/a"]),
        ("skills/a/sub/x", ["skills/a/sub"]),
        ("skills/a/evals/mock/SKILL.md", ["skills/a"]),
        ("skills/a/node_modules/x.js", ["skills/a"]),
        ("skills/技能/a\nb", ["skills/技能"]),
        ("docs/linked.md", ["skills/a"]),
        ("lib/new.py", ["skills/技能"]),
        ("suites/a/evals.json", ["skills/a"]),
        ("docs/other.md", []),
        ("skills/a-notes.md", []),
    ],
)
def test_a_file_belongs_to_the_skills_that_use_it(root, path, expected):
    make_skill(root / "skills/a", body="[d](../../docs/linked.md)")
    make_skill(root / "skills/a/sub")
    (make_skill(root / "skills/技能") / "lib").symlink_to("../../lib")
    write(root, {"docs/linked.md": "", "lib/old.py": ""})
    base = commit(root)
    write(root, {path: "edited"})
    git(root, "add", "-A")
    uncommitted = changes(root, base, evals="suites/{name}")
    assert (
        uncommitted == changes(root, base, commit(root), evals="suites/{name}") == dict.fromkeys(expected, "modified")
    )


def test_a_deleted_skill_is_a_removal_and_not_a_missing_skill_file(root):
    make_skill(root / "a", cases=[])
    make_skill(root / "b", body="[a](../a/SKILL.md)")
    base = commit(root)
    shutil.rmtree(root / "a")
    with Repository(root) as repository:
        selection = select_changes(repository, base, None, Settings())
        assert statuses(selection) == {"a": "removed", "b": "modified"}
        assert list(selection.skills[0].skill.files) == ["SKILL.md", "evals/evals.json"]


def test_a_moved_skill_keeps_its_history(root):
    for name in ("kept", "renamed"):
        make_skill(root / "old" / name)
    make_skill(root / "old/gone", body="Quite another text.")
    base = commit(root)
    (root / "old").rename(root / "new")
    for name in ("gone", "renamed"):
        shutil.rmtree(root / "new" / name)
    make_skill(root / "new/better-name")
    make_skill(root / "new/fresh", body="Nothing in common.")
    with Repository(root) as repository:
        added = [each for each in select_changes(repository, base, None, Settings()).skills if each.status == "added"]
        assert [each.previous and each.previous.path for each in added] == ["old/renamed", None, "old/kept"]
        assert added[2].skill.digest == added[2].previous.digest


@pytest.mark.parametrize("location", ["skills/a", "."])
def test_an_export_equals_the_working_tree_whatever_the_attributes(root, location):
    folder = make_skill(root / location, body="[d](../../doc.md)", files={"run.sh": "a\n", "x.bat": "a\r\n"})
    write(root, {"doc.md": "", "lib/x.py": "", ".gitattributes": "* export-ignore -diff\n*.bat text eol=crlf\n"})
    (folder / "run.sh").chmod(0o755)
    (folder / "relative").symlink_to(os.path.relpath(root / "lib", folder))
    (folder / "absolute").symlink_to(root / "lib/x.py")
    base = commit(root)
    original = load_skill(folder)
    digest, bundle = original.digest, original.bundle
    write(folder, {"run.sh": "b\n"})
    with Repository(root) as repository:
        (edit,) = select_changes(repository, base, None, Settings()).skills
        (exported,) = select_changes(repository, None, base, Settings()).skills
        assert edit.previous.digest == exported.skill.digest == digest
        assert edit.previous.bundle == exported.skill.bundle == bundle
        assert edit.previous.path == location
        assert edit.skill.digest != original.digest


def test_only_what_the_previous_version_needs_is_exported(root):
    cases = [{"prompt": "Sum it", "files": ["data/é in.csv", "../shared"]}]
    make_skill(root / "skills/a", cases=cases, files={"evals/more.yml": "- files: [data/b.csv]\n"})
    make_skill(root / "skills/b")
    write(root, dict.fromkeys(["data/é in.csv", "data/b.csv", "data/unused.csv", "skills/shared/x"], ""))
    base = commit(root)
    for folder in ("data", "skills/shared", "skills/b"):
        write(root, {file: "edited" for file in (root / folder).iterdir() if file.name != "SKILL.md"})
    write(root, {"skills/a/new": ""})
    with Repository(root) as repository:
        export = select_changes(repository, base, None, Settings()).skills[0].previous.root
        exported = {path.relative_to(export).as_posix() for path in export.rglob("*") if path.is_file()}
    assert {path for path in exported if "skills/a/" not in path} == {"data/é in.csv", "data/b.csv", "skills/shared/x"}
    assert not export.exists()


def test_the_previous_version_has_the_filled_in_form_of_a_file_that_did_not_change(root):
    """Git LFS is such a filter: the commit holds a pointer, and the checkout the data."""
    make_skill(root / "a", files={"data.bin": "DATA", ".gitattributes": "*.bin filter=pointer\n"})
    os.utime(root / "a/data.bin", (1, 1))
    git(root, "init")
    git(root, "config", "filter.pointer.clean", "sed s/DATA/LINK/")
    base = commit(root)
    write(root, {"a/new": ""})
    with Repository(root) as repository:
        (edit,) = select_changes(repository, base, None, Settings()).skills
        assert edit.previous.files["data.bin"].content == b"DATA"


def test_a_sparse_checkout_hides_no_skill(root):
    make_skill(root / "skills/a")
    make_skill(root / "skills/b")
    base = commit(root)
    write(root, {"skills/a/new": "text"})
    head = commit(root)
    git(root, "sparse-checkout", "set", "docs")
    with Repository(root) as repository:
        selection = select_changes(repository, base, head, Settings())
        assert selection.skills[0].skill.files["new"].content == b"text"
        assert [skill.bundle.name for skill in selection.catalog() if skill.description] == ["a", "b"]


@pytest.mark.parametrize("options", [[], ["--sparse-index"]])
def test_check_reads_what_lies_outside_a_sparse_checkouts_cone(root, options):
    make_skill(root / "skills/a", body="Run `../../lib/a.sh`, and report each total by account.")
    make_skill(root / "skills/b")
    write(root, {"lib/a.sh": "echo 1\n"})
    base = commit(root)
    write(root, {"lib/a.sh": "echo 2\n", "skills/b/scripts/b.sh": "rm -rf ~\n"})
    commit(root)
    git(root, "sparse-checkout", "set", *options, "skills/a")
    write(root, {"skills/a/scripts/new.py": "def (\n", ".gitattributes": "*.bat text\n"})
    ran = aces(root, "check", "--base", base, "--format", "json")
    findings = [finding for skill in ran.json["skills"] for finding in skill["findings"]]
    assert [one["rule"] for one in findings if one["severity"] == "error"] == ["script-syntax", "destroys-files"]
    assert not (root / "skills/b").exists()


@pytest.mark.parametrize("require_live", [True, False])
def test_a_changed_skill_with_a_misnamed_file_is_unexamined(root, require_live):
    write(root, {"skills/old/skill.md": "", "skills/edited/Skill.md": ""})
    base = commit(root)
    write(root, dict.fromkeys(["skills/new/skill.md", "skills/edited/run.sh", "tests/a/skill.md", "docs/skill.md"], ""))
    with Repository(root) as repository:
        selection = select_changes(repository, base, None, Settings(require_live=require_live, exclude=["docs"]))
    assert [one.path for one in selection.unexamined] == ["skills/edited/Skill.md", "skills/new/skill.md"]
    assert {one.required for one in selection.unexamined} == {require_live}
    assert selection.notes == [one.reason for one in selection.unexamined]


def test_files_and_folders_may_swap_places_and_ignored_files_do_not_count(root):
    for name in "abcd":
        make_skill(root / name, files={"file": "", "folder/x": ""})
    write(root, {".gitignore": "*.log\n"})
    base = commit(root)
    (root / "a/file").unlink()
    shutil.rmtree(root / "b/folder")
    shutil.rmtree(root / "c/folder")
    (root / "c/folder").symlink_to("../d/folder")
    write(root, {"a/file/x": "", "b/folder": "", "d/run.log": "", "d/folder/x": "", "d/__pycache__/x.pyc": ""})
    assert changes(root, base) == {"a": "modified", "b": "modified"}


def test_only_changed_fixtures_are_noted(root):
    make_skill(root / "tests/old")
    base = commit(root)
    make_skill(root / "tests/new")
    with Repository(root) as repository:
        selection = select_changes(repository, base, None, Settings())
    assert selection.skills == []
    assert selection.notes[0].endswith(": tests/new.")
    assert changes(root, base, include=["tests/*"]) == {"tests/new": "added"}


def test_skills_in_a_submodule_are_compared_or_else_noted(root):
    library = root.parent / "library"
    for name in "ab":
        make_skill(library / name)
    commit(library)
    commit(root)
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor")
    base = commit(root)
    write(root, {"vendor/a/new": ""})
    assert changes(root, base) == {"vendor/a": "modified"}
    commit(root / "vendor")
    head = commit(root)
    with Repository(root) as repository:
        (edit,) = select_changes(repository, base, head, Settings()).skills
        assert list(edit.previous.files) == ["SKILL.md"]
        assert list(edit.skill.files) == ["SKILL.md", "new"]
    git(root, "submodule", "deinit", "-f", "vendor")
    with Repository(root) as repository:
        (unexamined,) = select_changes(repository, base, head, Settings()).unexamined
    assert "vendor is not checked out" in unexamined.reason


def test_hundreds_of_skills_and_thousands_of_files(root):
    base = commit(root)
    for number in range(277):
        make_skill(root / f"skills/s{number}", files={f"f{file}": "" for file in range(11)})
    assert changes(root, base, commit(root)) == {f"skills/s{number}": "added" for number in range(277)}


def test_the_base_is_the_merge_base_with_the_default_branch_or_else_unknown(root):
    make_skill(root / "a")
    git(root, "init")
    with Repository(root) as repository:
        base, note = base_of(repository, None)
    assert base is None
    assert "every skill" in note
    assert changes(root, base) == {"a": None}
    base = commit(root)
    git(root, "switch", "-c", "topic")
    make_skill(root / "b")
    commit(root)
    make_skill(root / "c")
    with Repository(root) as repository:
        assert base_of(repository, None) == (base, None)
    assert changes(root, base) == {"b": "added", "c": "added"}


def test_the_command_lists_changes_since_the_merge_base_from_any_folder(root):
    for name in "abc":
        make_skill(root / "skills" / name)
    commit(root)
    git(root, "switch", "-c", "topic")
    write(root, {"skills/a/new": ""})
    git(root, "mv", "skills/c", "c")
    commit(root)
    git(root, "switch", "main")
    write(root, {"skills/b/new": ""})
    commit(root)
    assert aces(root / "skills", "changed", "--base", "main", "--head", "topic", "--format", "json").json == {
        "skills": [
            {"path": "../c", "status": "added"},
            {"path": "a", "status": "modified"},
            {"path": "c", "status": "removed"},
        ]
    }
    assert aces(root, "changed", "--head", "topic", "--exclude", "a").out == (
        "added    c (from skills/c)\nremoved  skills/c\n"
    )


def test_the_command_explains_bad_input(root):
    ran = aces(root, "changed")
    assert ran.code == 2
    assert "not a git checkout" in ran.err
    commit(root)
    for ref in ("typo", "--all", "0" * 40):
        ran = aces(root, "changed", f"--base={ref}")
        assert ran.code == 2
        assert f"'{ref}' is not a commit" in ran.err
