import pytest

from aces_ci.settings import Settings
from aces_ci.skills.discovery import load_skill
from tests.support.files import make_skill

SKILL = "plugins/books/skills/row-totals"
PLUGIN = {"plugins/books/.claude-plugin/plugin.json": "{}"}


@pytest.fixture
def skill_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = make_skill(tmp_path / SKILL)

    def skill_with(files, **flags):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        return load_skill(folder, Settings.load(flags))

    return skill_with


@pytest.mark.parametrize(
    "file",
    [
        "tests/books/row-totals/eval.yaml",
        "tests/row-totals/eval.yaml",
        "testing/row-totals/evals/evals.json",
        "evals/row-totals/sum/prompt.md",
        "evals/row-totals.json",
        "plugins/books/evals/sum/case.yaml",
    ],
)
def test_a_suite_where_its_tool_keeps_it_counts_in_the_digest(skill_with, file):
    before = skill_with(PLUGIN | {file: "before"}).digest
    assert skill_with({file: "after"}).digest != before


def test_a_plugin_may_name_its_folder_of_cases(skill_with):
    manifest = dict.fromkeys(PLUGIN, '{"experimental": {"evals": "quality"}}')
    assert skill_with(manifest | {"plugins/books/quality/sum/prompt.md": ""}).outside_suite == "plugins/books/quality"


@pytest.mark.parametrize("file", ["tests/row-totals/test_sum.py", "tests/maps/row-totals/eval.yaml", "evals/a.json"])
def test_other_tests_are_no_suite(skill_with, file):
    assert skill_with(PLUGIN | {file: ""}).outside_suites == ()


def test_its_own_suite_comes_before_a_convention(skill_with):
    assert skill_with({f"{SKILL}/evals/evals.json": "[]", "tests/row-totals/eval.yaml": ""}).outside_suites == ()


def test_a_link_does_not_hand_the_suite_to_the_agent(skill_with):
    text = "---\nname: row-totals\ndescription: Sums.\n---\nSee [this](../../../../tests/books/row-totals/eval.yaml).\n"
    skill = skill_with({f"{SKILL}/SKILL.md": text, "tests/books/row-totals/eval.yaml": "answers"})
    assert list(skill.bundle.files) == ["SKILL.md"]


@pytest.mark.parametrize("pattern", ["qa/*/{name}-*.json", "qa/**/{name}-?.json"])
def test_the_setting_may_be_a_glob(skill_with, pattern):
    files = dict.fromkeys(["qa/a/row-totals-1.json", "qa/b/row-totals-2.json", "qa/b/maps-1.json"], "")
    assert list(skill_with(files, evals=pattern).suite_sources) == ["a/row-totals-1.json", "b/row-totals-2.json"]
