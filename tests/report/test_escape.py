import json
import re
import unicodedata
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aces_ci.report import escape
from tests.report.rendered import live_on_github, on_github
from tests.report.samples import HOSTILE

PIECES = [
    *"`\\|<>&*_[]()!#@$:~-+=.\n\r\t 1a\u202e\u200d\x00\x1b\ud800\xa0",
    *("``", "```", "<!--", "-->", "www.", "http://", "a.com", "&#64;", "&lt;", "GH-", "<b>", "---", "1. ", "##[", "::"),
]
OUR_TAGS = {"body", "p", "ul", "li", "code", "table", "thead", "tbody", "tr", "th", "td"}
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def letters(text):
    return re.sub(r"[\s`…]", "", text)


@seeded
@given(texts, st.sampled_from([escape.markdown, escape.code]))
@example(HOSTILE, escape.markdown)
@example(HOSTILE, escape.code)
def test_any_text_renders_as_itself(text, escaper):
    line = escaper(text)
    table = "\n".join(escape.table_row(row) for row in (["a", "b"], ["-", "-"], [line, "end"]))
    page = on_github(f"{line}\n\n- {line}\n\n{table}")
    assert "<!--" not in line
    assert not live_on_github(page)
    assert {element.tag for element in page.iter()} <= OUR_TAGS
    [item], [cell, last] = page.iter("li"), page.iter("td")
    assert last.text == "end"
    for element in (item, cell, *page.iter("p")):
        assert letters("".join(element.itertext())) == letters(escape.one_line(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Run `aces-ci generate <skill>` (twice).", "Run `aces-ci generate <skill>` (twice)."),
        ("It costs $1.20, or -0.05 a trial.", "It costs $1.20, or -0.05 a trial."),
        ("See https://example.com/a_b now", "See `https://example.com/a_b` now"),
    ],
)
def test_ordinary_messages_stay_readable(text, expected):
    assert escape.markdown(text) == expected


@seeded
@given(texts)
@example(HOSTILE)
@example("\u00a0 ::stop-commands::x")
def test_terminal_text_is_inert(text):
    line = escape.terminal(text)
    assert not [c for c in line if unicodedata.category(c)[0] == "C" and c not in "\u200c\u200d"]
    assert "##[" not in line
    assert not line.lstrip().startswith("::")


@seeded
@given(texts)
@example(HOSTILE)
def test_visible_text_is_valid_xml(text):
    element = ElementTree.Element("a")
    element.text = escape.visible(text)
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == element.text


def test_printed_json_keeps_its_value():
    printed = escape.printable_json(json.dumps([HOSTILE, "\\##[\x9b"], ensure_ascii=False))
    assert json.loads(printed) == [HOSTILE, "\\##[\x9b"]
    assert not re.search(r"##\[|[\u202e\x9b]", printed)
