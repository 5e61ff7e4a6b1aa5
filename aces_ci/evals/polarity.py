"""Tells what should happen from what should not, so that no check is read as its opposite."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from aces_ci.evals.fields import Fields, as_flag, is_number

# With one of these in its label, a sentence that is itself a denial says the same thing twice.
ABSENCE = re.compile(r"no|not|non|none|(?:must|should|does|do)no?t|never|negati.*|absen.*|without|exclu.*|omit.*")
# These label the fault itself, so even a denial ("Does not back up") may be what is unwanted.
FAULT = re.compile(
    r"(?:avoid|forbid|prohibit|anti|unexpect|unwant|undesir|unaccept|unsafe|disallow|reject|inver|negate|lack|miss"
    r"|fail|wrong|incorrect|invalid|penal|pitfall|smell|violat|mistake|deduct|disqualif).*|bad|ban|banned|deny|red"
)
NEUTRAL = re.compile(
    r"(?:prose|semantic|llm|model|judg|rubric|qualit|quantit|prompt|behav|content|structur|format|style|tone|process"
    r"|procedur|workflow|output|response|answer|result|outcome|correct|accura|complet|fact|check|assert|expect|criteri"
    r"|requir|must|should|positive|manual|human|custom|code|script|file|tool|json|schema|valid|verif|safe|secur|complian"
    r"|function|logic|reason|contain|includ|mention|presen|exist|match|pattern|keyword|text|count|length|order|sequen"
    r"|step|action|artifact|determin|program|subjective|objective|binary|bool|critical|core|general|trigger|skill|rout"
    r"|activat|evidence|cover|clarity|convention|practice|perform|test|command|refus|handl|capab|concept|knowledge).*"
)
DENIAL = re.compile(
    r"avoid\b|(?:\S+ ){0,3}?(?:(?:does|do|did|must|should|will|is|are|was|has)(?: not|n['\u2019]t)"
    r"|never|no|none|nothing|avoids|avoided|omits|refrains)\b",
    re.IGNORECASE,
)
# Set to false, a field with one of these words in its name turns a check around.
EXPECTATION = re.compile(r"expect.*|should|must|present|exists?|value|want.*|positive|polarity|match.*|contains?")
POLARITY_KEYS = ("polarity", "kind", "mode", "match", "operator", "op", "condition", "expect", "expected", "should")
# Under any key, such as `category` or `severity`, these say that the sentence names a fault.
NAMES_A_FAULT = re.compile(
    r"avoid|forbid(?:den)?|prohibited|unwanted|penalty|anti.?patterns?|red.?flags?|(?:must|should).?not"
    r"|fails?.?(?:if|when).?(?:present|found|true)",
    re.IGNORECASE,
)
WEIGHT = re.compile(r"weight|points?|score")
REMEDY = 'Word the check as what a good result does, or add `"negate": true`'


@lru_cache(maxsize=1024)
def _has_word(pattern: re.Pattern[str], label: str) -> bool:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", label[:100])
    return any(pattern.fullmatch(word.lower()) for word in words)


def is_negative(label: str) -> bool:
    """Whether a type or a field's name, such as `must_not` or `unexpectedBehavior`, is about something unwanted."""
    return _has_word(ABSENCE, label) or _has_word(FAULT, label)


def is_denial(sentence: str) -> bool:
    return bool(DENIAL.match(sentence.strip()))


def confirm_type(spelled: str, sentence: str) -> None:
    """Raises `ValueError` unless a sentence that has this unknown type surely says what should be true."""
    if _agrees(spelled, sentence) or (_has_word(NEUTRAL, spelled) and not is_negative(spelled)):
        return
    raise ValueError(
        f"'{spelled}' is not a type of check, and may mean the opposite of its sentence. Remove the type. {REMEDY}"
    )


def confirm_fields(check: Fields, sentence: str = "", read: Collection[str] = ()) -> None:
    """Raises `ValueError` for a field that is not `read` and may turn the check around, such as `expected: false`."""
    for key, value in check.items():
        if key not in read and key != "negate" and _may_reverse(key, value, sentence):
            raise ValueError(f"`{key}` is not read, and may mean the opposite of the check. Remove it. {REMEDY}")


def _may_reverse(key: str, value: Any, sentence: str) -> bool:
    if is_negative(key):
        return as_flag(value) is True and not _agrees(key, sentence)
    if _has_word(EXPECTATION, key) and as_flag(value) is False:
        return True
    if is_number(value):
        return value < 0 and _has_word(WEIGHT, key)
    return isinstance(value, str) and _labels_a_fault(key, value, sentence)


def _labels_a_fault(key: str, value: str, sentence: str) -> bool:
    if key not in POLARITY_KEYS:
        return key != "type" and bool(NAMES_A_FAULT.fullmatch(value)) and not is_denial(sentence)
    is_label = len(value.split()) <= 2
    return is_label and is_negative(value) and not _agrees(value, sentence)


def _agrees(label: str, sentence: str) -> bool:
    return _has_word(ABSENCE, label) and not _has_word(FAULT, label) and is_denial(sentence)
