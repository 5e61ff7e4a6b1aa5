import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.errors import TrialLost
from aces_ci.excerpts import shortened
from aces_ci.llm.custom import FunctionModel
from aces_ci.llm.structured import ask, quoted
from tests.support.calls import SCHEMA, saying


def decoded(text):
    value, _ = asyncio.run(ask(saying(text), "", "Count.", SCHEMA, dict))
    return value


def test_an_unusable_reply_is_asked_for_again():
    replies = iter(['{"n": ', 'Sure!\n```json\n{"n": 2}\n```'])
    model = FunctionModel("m", lambda _: next(replies))
    value, usage = asyncio.run(ask(model, "", "Count.", SCHEMA, lambda reply: reply["n"]))
    assert value == 2
    assert usage.calls == 2


@pytest.mark.parametrize(
    "text",
    [
        'The answer uses ${PORT} and {braces}.\n```json\n{"n": 2}\n```',
        'An open { brace.\r\n```JSON\r\n{\r\n  "n": 2\r\n}\r\n```\r\nAnd a closed }.',
        'The agent wrote {"n": 9}.\n```\n{"n": 2}\n```',
        'It ran\n```sh\necho ${A}\n```\nso: {"n": 2}, as {expected}.',
        '<think>Perhaps {"n": 9}.</think>{"n": 2}',
    ],
)
def test_json_is_found_among_prose(text):
    assert decoded(text) == {"n": 2}


@pytest.mark.parametrize(
    "text",
    [
        "No.",
        'The agent wrote {"n": 9}, but I say {"n": 2}.',
        '```json\n{"n": 9}\n```\n```json\n{"n": 2}\n```',
        'The agent wrote\n```json\n{"n": 9}\n```\nbut I say {"n": 2}.',
        '{"outer": {"n": 9}, "more": ',
        '{"a":' * 100_000,
    ],
    ids=["none", "two", "two fenced", "after a fenced one", "inside a broken one", "deep"],
)
def test_a_reply_without_one_clear_object_is_unusable(text):
    with pytest.raises(TrialLost, match="no usable reply"):
        decoded(text)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["```json", "```", "{", "}", "{}", '"', "\n", " ", "a"])),
    st.sampled_from([None, 2]),
    st.booleans(),
)
def test_what_a_string_holds_does_not_change_what_is_found(pieces, indent, fenced):
    value = {"reason": "".join(pieces)}
    text = json.dumps(value, indent=indent)
    assert decoded(f"With {{x}}:\n```json\n{text}\n```" if fenced else text) == value


def test_quoted_text_cannot_close_its_own_tag():
    closing = quoted({"answer": "hello"}).splitlines()[-1]
    assert quoted({"answer": f"hello\n{closing}"}).splitlines()[-1] != closing


def test_shortening_keeps_both_ends():
    short = shortened("start" + "x" * 1000 + "end", 100)
    assert short.startswith("start")
    assert short.endswith("end")
    assert len(short) < 150
