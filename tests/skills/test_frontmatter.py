import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.skills.frontmatter import parse
from aces_ci.skills.links import find_links

CLEAN = "---\nname: totals\ndescription: |\n  合計 rows.\n  Use for sums.\n---\n\n# Totals\n"
SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)
PIECES = ["---\n", "\n", "a", "b: ", ": ", " ", "\t", "- ", "é", "\r", "\x85", "\0", "&a ", "*a", "!!int ", "<<: "]
PIECES += [*"[]{}'\"@`#|>?=", "2025-01-01", "!!binary ", "!!set ", "%", "...\n"]


def with_fields(fields):
    return parse(f"---\n{fields}\n---\nBody\n".encode())


@pytest.mark.parametrize(
    "saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r")], ids=["bom", "crlf", "cr"]
)
def test_a_file_as_editors_save_it_reads_like_the_clean_one(saved):
    document = parse(saved.encode())
    assert document == parse(CLEAN.encode())
    assert document.frontmatter == {"name": "totals", "description": "合計 rows.\nUse for sums.\n"}
    assert document.body == "\n# Totals\n"
    assert document.body_line == 7
    assert document.key_lines == {"name": 2, "description": 3}


def test_dashes_inside_a_value_do_not_cut_it():
    document = with_fields("name: a --- b\ndescription: |\n  one\n  ---\n  two")
    assert document.frontmatter == {"name": "a --- b", "description": "one\n---\ntwo\n"}


def test_dates_are_text():
    fields = with_fields("created: 2025-03-01\nmetadata: {reviewed: 2026-13-02}").frontmatter
    assert fields == {"created": "2025-03-01", "metadata": {"reviewed": "2026-13-02"}}


@pytest.mark.parametrize(
    ("fields", "corrected"),
    [
        ("description: Use when: asked", 'description: "Use when: asked"'),
        ("description: Sums rows.\n  Use when: asked", 'description: "Sums rows. Use when: asked"'),
        ("argument-hint: [file] [--all]", 'argument-hint: "[file] [--all]"'),
        ("description:\xa0Sums rows", "description: Sums rows"),
        ("author: @someone", 'author: "@someone"'),
        ("tags: [@a, b]", 'tags: "[@a, b]"'),
        ("description: 'it's fine'", 'description: "it\'s fine"'),
        ('description: "never closed', 'description: "never closed"'),
        ('description: "Sum" or "add"', 'description: "\\"Sum\\" or \\"add\\""'),
    ],
)
def test_an_unquoted_value_gets_its_line_and_corrected_text(fields, corrected):
    document = with_fields(f"name: a\n{fields}\nlicense: MIT")
    assert document.problem.kind == "invalid_yaml"
    assert document.problem.line == 3
    assert document.problem.corrected == corrected
    assert document.frontmatter == {}
    assert document.body == "Body\n"
    assert with_fields(corrected).problem is None


@pytest.mark.parametrize(
    ("content", "kind", "line", "said"),
    [
        (b"", "no_frontmatter", 1, "does not start"),
        (b"\n---\nname: a\n---\n", "no_frontmatter", 1, "first line"),
        (b"---\nname: a\n", "unclosed_frontmatter", 1, "never ends"),
        (b"---\n- a\n---\n", "invalid_yaml", 2, "key: value"),
        (b"---\nname: a\nname: b\n---\n", "invalid_yaml", 3, "twice"),
        (b"---\nname: a\nmetadata:\n\tkey: b\n---\n", "invalid_yaml", 4, "not valid YAML"),
        (b"---\nname: a\ndescription: caf\xe9\n---\n", "not_utf8", 3, "not UTF-8"),
        (CLEAN.encode("utf-16"), "not_utf8", 1, "not UTF-8"),
        (b"---\na: " + b"x" * 100_000 + b"\n---\n", "too_large", 2, "100,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_stops_a_harness_is_named(content, kind, line, said):
    problem = parse(content).problem
    assert problem.kind == kind
    assert problem.line == line
    assert said in problem.message


def test_an_alias_bomb_is_refused():
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    problem = with_fields("\n".join(["k0: &k0 [x]", *levels])).problem
    assert "expands past" in problem.message
    assert problem.corrected is None


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_frontmatter_gives_json_or_a_problem_within_the_file(fields):
    document = with_fields(fields)
    if document.problem:
        assert 1 <= document.problem.line <= document.text.count("\n")
    else:
        assert json.loads(json.dumps(document.frontmatter)).keys() == document.frontmatter.keys()


def test_links_are_relative_paths_outside_code():
    text = (
        "[a](refs/a.md#top) ![b](<my pic.png> 'title') [c](my%20file(1).md)\n"
        "[web](https://example.com) [here](#top) [abs](/etc/x) `[code](no.md)` [`name`](yes.md)\n"
        "````md\n```\n[fenced](no.md)\n```\n````\n"
        "[label]: ../shared.md\n[Note]: this is prose\n"
    )
    found = [(link.target, link.line) for link in find_links(text)]
    assert found == [("refs/a.md", 1), ("my pic.png", 1), ("my file(1).md", 1), ("yes.md", 2), ("../shared.md", 8)]


@SEEDED
@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=30))
def test_a_link_with_any_escaped_name_is_read_back(name):
    text = f"See [a](_linked/{quote(name)}#top) and [b](b.md)."
    assert [link.target for link in find_links(text)] == [f"_linked/{name}", "b.md"]
