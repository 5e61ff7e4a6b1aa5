import copy
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.errors import UsageError
from aces_ci.files import File, decode, load_yaml, parse_yaml
from aces_ci.settings import Settings

SPELLINGS = ["0777", "12:30", "02134", "0x1F", "1_000", "+1", "-0", "1.10", "1.0e+3", "12e45", ".inf", "2024-01-02"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_yaml_value_keeps_its_spelling(spelling):
    assert str(copy.deepcopy(load_yaml(f"value: {spelling}"))["value"]) == spelling


@settings(derandomize=True, deadline=None)
@given(st.from_regex(r"[-+]?[0-9.][0-9a-fxo_:.eE+-]{0,8}[0-9]", fullmatch=True))
def test_anything_like_a_number_keeps_its_spelling(spelling):
    assert str(load_yaml(f"value: {spelling}")["value"]) == spelling


def test_yaml_numbers_are_still_numbers():
    assert json.dumps(load_yaml("[7, -2, 0.70, .5, true, ~]")) == "[7, -2, 0.7, 0.5, true, null]"


def test_yaml_keys_are_text():
    assert load_yaml("{010: a, 1.10: b, true: c}") == {"010": "a", "1.10": "b", "true": "c"}


def test_a_setting_with_a_leading_zero_is_not_octal():
    assert Settings.load({}, b"max-rounds: 010\n").max_rounds == 10


@pytest.mark.parametrize(
    "value", ["!!bool", "!!int", "!!float x", "!!timestamp x", "!!binary /w==", "!!map x", "!!int [1]", "{[a]: b}"]
)
def test_a_yaml_value_that_is_not_plain_data_is_named_at_its_line(value):
    with pytest.raises(UsageError, match=r"^\.aces\.yml:2: invalid YAML"):
        Settings.load({}, f"strict: true\nrequire-live: {value}\n".encode())


@pytest.mark.parametrize("anchored", ["{}", "[{}]"])
def test_aliases_of_a_long_text_are_counted_before_they_expand(anchored):
    text = f"a: &a {anchored.format('x' * 50_000)}\nb: [{'*a,' * 15_000}]"
    with pytest.raises(UsageError, match="10,000,000 characters"):
        parse_yaml(text, "evals.yaml")


def test_a_yaml_value_cannot_hold_itself():
    with pytest.raises(yaml.YAMLError, match="complete before it"):
        load_yaml("&a [*a]")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_unicode_encoding_gives_the_same_text(encoding):
    content = "Größe: 合計\r\n".encode(encoding)
    assert decode(content, "a") == "Größe: 合計\n"
    assert File(content).text == "Größe: 合計\r\n"


def test_settings_as_powershell_saves_them():
    assert Settings.load({}, "max-rounds: 3\r\n".encode("utf-16")).max_rounds == 3


def test_a_legacy_code_page_is_not_guessed():
    with pytest.raises(UsageError, match="a:2: the file is not UTF-8"):
        decode("a\nGröße".encode("cp1252"), "a")


def test_a_binary_file_has_no_text():
    assert File(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").text is None
