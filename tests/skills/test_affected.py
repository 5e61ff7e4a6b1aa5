import shutil

import pytest

from aces_ci.affected import select_affected
from aces_ci.settings import Settings
from aces_ci.skills.git import Repository
from tests.support.command import aces
from tests.support.files import commit, git, make_skill, write

CASES = [{"id": "one", "prompt": "Add them up.", "expected_output": "3"}]


@pytest.fixture
def affected(root):
    """Commits what is there, lets `edit` change it, and gives each selected skill's changed dependencies."""

    def run(edit, *, checked_out=True, **flags):
        base = commit(root)
        edit()
        head = commit(root)
        if not checked_out:
            git(root, "checkout", base)
        with Repository(root) as repository:
            selection = select_affected(repository, base, head, Settings.load(flags))
        return {one.skill.path: one.changed_dependencies for one in selection.skills}

    return run


def make_user(root, config=None, **case):
    files = {"evals/config.yml": f"skill_workspace: {config}"} if config else {}
    make_skill(root / "skills/user", body="Use the helper.", cases=[CASES[0] | case], files=files)


@pytest.mark.parametrize("change", ["edit", "delete"])
@pytest.mark.parametrize(
    ("config", "own"),
    [
        (None, {"support": ["helper"]}),
        (None, {"decoys": ["skills/h*"], "workspace-mode": "group"}),
        ("{include: [../helper]}", {}),
        ("{mode: both, decoys: [helper]}", {}),
    ],
)
def test_a_skill_changes_with_its_support_skills_and_named_decoys(root, affected, config, own, change):
    make_user(root, config)
    helper = make_skill(root / "skills/helper")
    edit = {"edit": lambda: make_skill(helper, body="Gutted."), "delete": lambda: shutil.rmtree(helper)}[change]
    assert affected(edit, skills={"user": own}) == {"skills/helper": (), "skills/user": ("skills/helper",)}


@pytest.mark.parametrize(
    ("own", "path"),
    [
        ({"support": ["helper"]}, "evals/evals.json"),
        ({"decoys": ["helper"]}, "notes.md"),
        ({"support": ["helper"], "live": False, "reason": "It needs a GPU."}, "notes.md"),
    ],
    ids=["its evals", "an unused decoy", "no trials"],
)
def test_a_change_that_no_trial_would_see_selects_no_other_skill(root, affected, own, path):
    make_user(root)
    helper = make_skill(root / "skills/helper")
    assert affected(lambda: write(helper, {path: "[]"}), skills={"user": own}) == {"skills/helper": ()}


@pytest.mark.parametrize(("name", "is_selected"), [("helper", False), ("skills/helper", True)])
def test_moving_a_support_skill_matters_only_where_it_is_named_by_path(root, affected, name, is_selected):
    make_user(root)
    helper = make_skill(root / "skills/helper")
    found = affected(lambda: shutil.move(helper, root / "helper"), skills={"user": {"support": [name]}})
    assert ("skills/user" in found) == is_selected


@pytest.mark.parametrize("checked_out", [True, False])
@pytest.mark.parametrize("listed", ["data/in.csv", "../../data", "alias/in.csv"])
def test_a_skill_changes_when_an_input_outside_it_is_deleted(root, affected, listed, checked_out):
    make_user(root, files=[listed])
    make_skill(root / "skills/other", cases=[CASES[0] | {"expected_output": "data"}])
    write(root, {"data/in.csv": "1,2", "data/more.csv": ""})
    (root / "alias").symlink_to("data")
    found = affected((root / "data/in.csv").unlink, checked_out=checked_out)
    assert list(found) == ["skills/user"]
    assert found["skills/user"][0].startswith("data")


def test_a_suite_that_is_one_outside_file_changes_with_the_grader_beside_it(root, affected):
    make_skill(root / "skills/user")
    write(root, {"suites/user.json": '[{"prompt": "Add them up."}]', "suites/grader.py": "print(1)"})
    found = affected(lambda: write(root, {"suites/grader.py": "print(0)"}), evals="suites/{name}.json")
    assert found == {"skills/user": ("suites",)}


@pytest.mark.parametrize("named", ["../../tools/sum.py", "tools/sum.py"])
@pytest.mark.parametrize("path", ["tools/sum.py", "tools/money.py"])
@pytest.mark.parametrize("deleted", [True, False])
def test_a_skill_and_its_digest_change_with_a_shared_script(root, named, path, deleted):
    make_skill(root / "skills/user", body=f"Run `python {named}`.")
    write(root, {"tools/sum.py": "import money", "tools/money.py": ""})
    base = commit(root)
    write(root, {path: "raise SystemExit(1)"})
    if deleted:
        (root / path).unlink()
    with Repository(root) as repository:
        (one,) = select_affected(repository, base, None, Settings()).skills
        assert one.skill.digest != one.previous.digest


def test_the_base_catalog_has_the_support_skill_as_it_was(root):
    make_user(root, "{include: [helper]}")
    make_skill(root / "skills/helper", files={"notes.md": "old"})
    base = commit(root)
    write(root, {"skills/helper/notes.md": "new"})
    with Repository(root) as repository:
        selection = select_affected(repository, base, None, Settings())
        helper, user = selection.base_catalog()
        assert helper.bundle.files["notes.md"].content == b"old"
        assert selection.skills[1].previous == user
    assert "modified skills/user (uses skills/helper)" in aces(root, "changed", "--base", base).out
