"""Finds the keys that a suite's cases use, for writing more like them."""

from collections.abc import Iterable
from typing import NamedTuple

from aces_ci.evals.fields import EMPTY
from aces_ci.evals.formats.base import WrittenCase
from aces_ci.evals.formats.registry import CHECK_KEYS, PROMPT_KEYS, REFERENCE_KEYS, translated


class Spelling(NamedTuple):
    prompt: str
    reference: str
    checks: str


NATIVE = Spelling("question", "ground_truth", "expected_behavior")
AGENT_SKILLS = Spelling("prompt", "expected_output", "assertions")


def spelling(cases: list[WrittenCase]) -> Spelling:
    prompt = _key_in_use(cases, PROMPT_KEYS, NATIVE.prompt)
    defaults = NATIVE if prompt == NATIVE.prompt else AGENT_SKILLS
    prose_keys = [key for key in CHECK_KEYS if key != "tool_assertions"]
    reference = _key_in_use(cases, REFERENCE_KEYS, defaults.reference)
    return Spelling(prompt, reference, _key_in_use(cases, prose_keys, defaults.checks))


def _key_in_use(cases: list[WrittenCase], spellings: Iterable[str], default: str) -> str:
    """Picks a spelling that some case fills, else one that some case has, else the default."""
    taken = {key for case in cases for key in _keys_with_other_uses(case)}
    free = [key for key in spellings if key not in taken]
    for key, value in _values_under(free, cases):
        if value not in EMPTY:
            return key
    for key, _ in _values_under(free, cases):
        return key
    return free[0] if default in taken and free else default


def _values_under(keys: list[str], cases: list[WrittenCase]) -> list[tuple[str, object]]:
    return [(key, case.fields[key]) for case in cases for key in keys if key in case.fields]


def _keys_with_other_uses(case: WrittenCase) -> list[str]:
    """Lists the keys that hold an object or a label of activation, whose meaning a write would change."""
    understood = translated(case).fields
    return [key for key, value in case.fields.items() if isinstance(value, dict) or key not in understood]
