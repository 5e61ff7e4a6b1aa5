import random

import pytest

from aces_ci.record import digest
from aces_ci.skills.discovery import load_skill
from aces_ci.skills.frontmatter import parse
from tests.support.files import write

HEAD = "name: a\ndescription: |\n  Adds rows.\n  Use for sums.\n"
FILES = {
    "SKILL.md": f"---\n{HEAD}license: MIT\nmetadata:\n  version: '1'\n---\n# Sums\nAdd.\n```\nx = 1\n```\nStop.\n",
    "references/more.md": "More.\nEnd.\n",
    "assets/letter.md": "Dear\nreader\n",
    "scripts/a.py": "x = 1\ny = 2\n",
    "CHANGELOG.md": "Began.\n",
    "LICENSE.txt": "Free.\n",
    "skill.oms.sig": "abc\n",
    "evals/evals.json": '[\n{"prompt": "Add."}\n]\n',
    "evals/files/in.md": "one\ntwo\n",
}


def before_and_after(root, path, old, new):
    write(root / "before/a", FILES)
    assert old in FILES[path]
    write(root / "after/a", FILES | {path: FILES[path].replace(old, new)})
    return load_skill(root / "before/a"), load_skill(root / "after/a")


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("SKILL.md", "Add.\n", "\nAdd.  \n\n"),
        ("SKILL.md", "Stop.\n", "Stop."),
        ("SKILL.md", "\n", "\r\n"),
        ("SKILL.md", "version: '1'", "version: '2'\n  tags:\n  - money"),
        ("SKILL.md", "license: MIT\n", "author: Finance\n"),
        ("references/more.md", "\n", " \r\n\r\n"),
        ("CHANGELOG.md", "Began", "Went on"),
        ("LICENSE.txt", "Free", "Dear"),
        ("skill.oms.sig", "abc", "def"),
        ("evals/evals.json", "\n", "\r\n\r\n"),
    ],
)
def test_an_edit_that_no_agent_can_notice_keeps_both_digests(root, path, old, new):
    before, after = before_and_after(root, path, old, new)
    assert after.digest == before.digest
    assert after.bundle.identity == before.bundle.identity


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("SKILL.md", "Add.", "Add!"),
        ("SKILL.md", "Add.", "  Add."),
        ("SKILL.md", "x = 1\n", "x = 1\n\n"),
        ("SKILL.md", "x = 1", "x = 1 "),
        ("SKILL.md", "Adds rows.\n", "Adds rows.\n\n"),
        ("SKILL.md", "license: MIT", "disable-model-invocation: true"),
        ("SKILL.md", "license: MIT", "never-heard-of: it"),
        ("SKILL.md", "version: '1'", "short-description: Sums"),
        ("assets/letter.md", "\n", "\n\n"),
        ("scripts/a.py", "\n", "\r\n"),
    ],
)
def test_an_edit_that_an_agent_could_notice_changes_both(root, path, old, new):
    before, after = before_and_after(root, path, old, new)
    assert after.digest != before.digest
    assert after.bundle.identity != before.bundle.identity


@pytest.mark.parametrize(
    ("path", "old", "new"), [("evals/files/in.md", "\n", "\n\n"), ("evals/evals.json", "Add", "Sum")]
)
def test_an_edit_to_the_evals_changes_the_digest_alone(root, path, old, new):
    before, after = before_and_after(root, path, old, new)
    assert after.digest != before.digest
    assert after.bundle.identity == before.bundle.identity


def test_the_agent_gets_neither_paperwork_nor_bookkeeping(root):
    write(root / "a", FILES)
    bundle = load_skill(root / "a").bundle
    assert list(bundle.files) == ["SKILL.md", "assets/letter.md", "references/more.md", "scripts/a.py"]
    assert bundle.text.startswith(f"---\n{HEAD}---\n# Sums\n")


def test_paperwork_that_the_agent_is_sent_to_stays(root):
    write(root / "a", FILES | {"references/more.md": "See the changelog.", "CHANGELOG.md": "See LICENSE.txt."})
    assert list(load_skill(root / "a").paperwork) == ["skill.oms.sig"]


@pytest.mark.parametrize(
    "files",
    [
        {"SKILL.md": f"{FILES['SKILL.md']}Quote the version in this frontmatter."},
        {"scripts/a.py": "open('SKILL.md')"},
        {"SKILL.md": "---\nauthor: &who Finance\nname: a\ndescription: *who\n---\nAdd."},
        {"SKILL.md": "---\n{name: a, description: b, version: 1}\n---\nAdd."},
    ],
)
def test_the_frontmatter_stays_whole_where_a_field_may_be_needed(root, files):
    write(root / "a", FILES | files)
    skill = load_skill(root / "a")
    assert skill.bundle.text == skill.text


def test_asking_for_the_identity_does_not_change_a_bundle_as_data(root):
    write(root / "a", FILES)
    bundle = load_skill(root / "a").bundle
    before = digest(bundle)
    assert bundle.identity
    assert digest(bundle) == before


def test_removing_bookkeeping_leaves_every_other_field_as_it_was(root):
    fields = ["author:\n- A\n- B", "version: 1", "# note", "", "tags: [a,\n  b]", "model: x", "hooks:\n  version: 2"]
    fields += ["description: >\n  Adds.\n  version: 3", "metadata:\n  owner: |\n    a: b\n  kind:\n    version: 4"]
    for seed in range(100):
        chosen = random.Random(seed).sample(fields, 5)
        write(root / "a", {"SKILL.md": "\n".join(["---", "name: a", *chosen, "---", "version: 5"])})
        skill = load_skill(root / "a")
        expected = {key: value for key, value in skill.frontmatter.items() if key not in ("author", "version", "tags")}
        if "metadata" in expected:
            expected["metadata"] = {"kind": {"version": 4}}
        given = parse(skill.bundle.text.encode())
        assert given.frontmatter == expected
        assert given.body == "version: 5"
