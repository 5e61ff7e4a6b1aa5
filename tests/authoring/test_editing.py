import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aces_ci.authoring.editing import Edit
from aces_ci.errors import UsageError
from aces_ci.evals.documents import parse
from aces_ci.skills.discovery import load_skill
from tests.support.files import make_skill


@pytest.fixture
def opened(tmp_path):
    def opened(name, text):
        return Edit(f"evals/{name}", load_skill(make_skill(tmp_path / "skill", files={f"evals/{name}": text})))

    return opened


def test_json_keeps_its_layout_numbers_bom_and_line_endings(opened, tmp_path):
    def saved(text):
        return ("\ufeff" + text.replace("\n", "\r\n")).encode()

    edit = opened("evals.json", saved('[\n\t{\n\t\t"prompt": "\\u00e9", "n": 1.10,\n\t\t"checks": ["a"]\n\t}\n]'))
    edit.put((0, "checks", 1), "é")
    edit.put((0, "reference"), "r")
    edit.save()
    expected = '[\n\t{\n\t\t"prompt": "\\u00e9", "n": 1.10,\n\t\t"checks": ["a", "é"],\n\t\t"reference": "r"\n\t}\n]'
    assert (tmp_path / "skill/evals/evals.json").read_bytes() == saved(expected)


def test_yaml_keeps_its_comments(opened):
    edit = opened(
        "evals.yaml",
        "# top\nevals:\n- prompt: |\n    p\n  reference:\n  checks:\n  - a  # why\n\n# next\n- prompt: q\n",
    )
    edit.put(("evals", 0, "checks", 1), "b: c")
    edit.put(("evals", 0, "reference"), "r")
    edit.put(("evals", 1, "checks"), ["d"])
    assert edit.text == (
        "# top\nevals:\n- prompt: |\n    p\n  reference: \"r\"\n  checks:\n  - a  # why\n  - 'b: c'\n"
        "\n# next\n- prompt: q\n  checks:\n  - d\n"
    )


def test_a_change_that_a_yaml_alias_would_spread_is_refused(opened):
    edit = opened("evals.yaml", "- prompt: p\n  checks: &shared [a]\n- prompt: q\n  checks: *shared\n")
    with pytest.raises(UsageError, match="cannot be edited safely"):
        edit.put((0, "checks", 1), "b")
    assert edit.text == edit.before


def test_a_file_that_was_edited_meanwhile_is_left_alone(opened, tmp_path):
    edit = opened("evals.json", "[]")
    edit.put((0,), {"prompt": "p"})
    (tmp_path / "skill/evals/evals.json").write_text('[{"prompt": "mine"}]')
    with pytest.raises(UsageError, match="it changed"):
        edit.save()
    assert "mine" in (tmp_path / "skill/evals/evals.json").read_text()


TEXTS = st.text(st.sampled_from("ab é合😀\n\t\"'\\:#-[]{},\u2028\x85\x7f"), max_size=12)
CASES = st.lists(
    st.fixed_dictionaries(
        {"prompt": TEXTS, "checks": st.lists(TEXTS, max_size=2)}, optional={"reference": st.none() | TEXTS}
    ),
    min_size=1,
    max_size=2,
)
FORMS = [
    ("evals.json", json.dumps),
    ("evals.json", lambda cases: json.dumps(cases, indent=4, ensure_ascii=False)),
    ("evals.jsonl", lambda cases: "\n".join(map(json.dumps, cases))),
    ("evals.yaml", yaml.safe_dump),
    ("evals.yaml", lambda cases: yaml.safe_dump(cases, default_flow_style=True)),
    ("evals.yaml", lambda cases: yaml.safe_dump(cases, default_style="|", indent=4)),
]


@settings(derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))
@given(cases=CASES, text=TEXTS, form=st.sampled_from(FORMS))
def test_any_text_can_be_put_in_any_form(opened, cases, text, form):
    edit, new = opened(form[0], form[1](cases)), {"prompt": text, "checks": [text]}
    edit.put((0, "reference"), text)
    edit.put((0, "checks", len(cases[0]["checks"])), text)
    edit.put((len(cases),), new)
    first = cases[0] | {"reference": text, "checks": [*cases[0]["checks"], text]}
    assert parse(edit.text, form[0]) == [first, *cases[1:], new]
    edit.put((0,), new)
    assert parse(edit.text, form[0])[0] == new
