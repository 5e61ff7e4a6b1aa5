import pytest

from aces_ci.errors import UsageError
from aces_ci.files import load_yaml
from aces_ci.settings import Settings

TWICE = '{"id": "sum", "prompt": "p", "assertions": ["A"], "assertions": ["B"]}'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("evals.json", f"[{TWICE}]", "evals.json: `assertions` is given twice where `id` is sum. Keep one"),
        ("evals.json", '{"evals": [{"prompt": "p"}], "evals": []}', "evals.json: `evals` is given twice. Keep one"),
        ("evals.json", '{"prompt": "p", "draft": 1, "draft": true}', "`draft` is given twice"),
        ("evals.jsonl", f'{{"prompt": "q"}}\n{TWICE}\n', "evals.jsonl:2: `assertions` is given twice"),
        (
            "evals.yaml",
            "- prompt: p\n  checks: [A]\n  'checks': [B]\n",
            "yaml:3: invalid YAML: `checks` is given twice",
        ),
        ("evals.yaml", "&a {prompt: p, prompt: *a}", "invalid YAML"),
        ("evals.yaml", "- <<: {prompt: p}\n  <<: {checks: [A]}\n", "`<<` is given twice"),
        ("evals.yaml", "- <<: {prompt: p, prompt: q}\n", "`prompt` is given twice. Keep one"),
        ("evals.yaml", "a: [[&x [A], &y [B]]]\nb: {checks: *x, checks: *y}\n", "`checks` is given twice"),
    ],
)
def test_a_key_given_twice_does_not_drop_checks(load, name, text, message):
    with pytest.raises(UsageError, match=f"^skills/row-totals/evals/{name}") as caught:
        load(files={f"evals/{name}": text})
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("evals.json", '{"prompt": "p", "checks": ["A"], "checks": ["A"], "//": "one", "//": "two"}'),
        ("evals.yaml", "prompt: p\nchecks: [A]\nchecks:\n  - 'A'\n"),
    ],
)
def test_an_exact_repeat_or_a_comment_is_not_ambiguous(load, name, text):
    assert [check.text for check in load(files={f"evals/{name}": text}).cases[0].checks] == ["A"]


def test_a_setting_given_twice_is_refused():
    with pytest.raises(UsageError, match=r"^\.aces\.yml:3: .*`strict` is given twice"):
        Settings.load({}, b"strict: true\n\nstrict: false\n")
    with pytest.raises(UsageError, match="'max_rounds' is also given with hyphens"):
        Settings.load({}, b"max-rounds: 2\nmax_rounds: 4\n")


def test_merged_keys_can_be_overridden_however_often_they_are_merged():
    text = "a: &a {x: 1, y: 1}\nb: [[&b {<<: *a, x: 2}]]\nc: {<<: [*b, *a], z: 3}\nd: {<<: [*b, {w: 0}], y: 4}\n"
    assert load_yaml(text) == {
        "a": {"x": 1, "y": 1},
        "b": [[{"x": 2, "y": 1}]],
        "c": {"x": 2, "y": 1, "z": 3},
        "d": {"w": 0, "x": 2, "y": 4},
    }
