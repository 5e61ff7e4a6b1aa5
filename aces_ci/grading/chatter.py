"""Removes an agent's remarks about having a skill or lacking one, and keeps whatever else they say."""

import re
from collections.abc import Callable
from functools import lru_cache

CLAUSE_END = re.compile(r"((?:[.!?,;:](?=\s|$)(?: (?:and|but|so)\b)?|\s[—-]\s|—|\n|\s(?:and|but|so)\s)\s*)")
SENTENCE_END = re.compile(r"[.!?:\n]")
SENTENCE = re.compile(r".+?(?:[.!?](?:\s+|$)|\n+|$)", re.DOTALL)
ASIDE = re.compile(r" ?\([^()\n]{1,200}\)")
POINTS_AT_SKILL = re.compile(r"(?i)\b(?:the|this|that|your|any|relevant|available) skills?\b")
INTENT = re.compile(r"(?i)\W*(?:first |now )?(?:I'll|I will|let me|let's|I'm (?:using|going)|I am (?:using|going))\b")
FILLER = re.compile(
    r"(?i)(?:i|i'm|i'll|i've|me|my|we|let|will|am|have|has|had|do|does|did|is|isn't|was|wasn't|are|be|there|there's|it"
    r"|a|an|the|this|that|any|such|no|not|can|could|cannot|\w+n't|unable|to|of|in|on|for|from|with|without|by|as|per|via"
    r"|since|because|although|though|while|after|here|now|first|currently|successfully|unfortunately|note|sorry|seems?"
    r"|us(?:e|ed|ing)|load(?:ed|ing)?|read(?:ing)?|follow(?:ed|ing)?|invok(?:ed?|ing)|appl(?:y|ied|ying)|check(?:ed|ing)?"
    r"|consult(?:ed|ing)?|according|based|thanks|find|found|see|access|exists?|(?:un)?available|installed|present|missing"
    r"|unknown|named|called|requested|relevant|instructions|guidance|environment|session|task|instead|anyway|directly"
    r"|manually|myself|best|proceed(?:ed)?|work(?:ed)?|out|answer(?:ed)?|own)"
)


def without_chatter(text: str, name: str, request: str, *, narration: bool) -> str:
    """Narration loses each sentence that mentions a skill. An answer loses only clauses that say nothing else."""
    if "skill" not in text.lower() and not (narration and name in text):
        return text.strip()
    named, mention, attribution = _patterns(name)
    # Where the request is itself about skills, a mention of one may be the answer.
    on_topic = "skill" in POINTS_AT_SKILL.sub("", named.sub("", request)).lower()
    if narration:
        telling = named if on_topic else mention
        sentences = SENTENCE.findall(text)
        return "".join(s for s in sentences if not telling.search(s) and not ("-" in name and name in s)).strip()

    def is_chatter(clause: str) -> bool:
        clause = clause.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        rest, mentions = (named if on_topic else mention).subn(" ", clause)
        if not mentions or (on_topic and not re.search(r"\b(?:I|me)\b", rest)):
            return False
        is_remark = _says_nothing(rest) and re.search(r"\w", rest)  # A heading such as "Skills" is not.
        return bool(is_remark or (INTENT.match(rest) and not re.search(r"[\d`]", rest)))

    text = _without_clauses(ASIDE.sub(lambda aside: "" if is_chatter(aside[0]) else aside[0], text), is_chatter)
    return (text if on_topic else named.sub("the method", attribution.sub("", text))).strip()


def _without_clauses(text: str, is_chatter: Callable[[str], bool]) -> str:
    parts = CLAUSE_END.split(text)
    kept: list[str] = []
    dropped = False
    for before, clause, end in zip(["", *parts[1::2]], parts[::2], [*parts[1::2], ""], strict=True):
        starts_sentence = not kept or bool(SENTENCE_END.search(kept[-1]))
        # "There is no such skill, so I did it myself" is one remark.
        if is_chatter(clause) or (dropped and not SENTENCE_END.search(before) and _says_nothing(clause)):
            dropped = True
            if not starts_sentence and (not end or SENTENCE_END.search(end)):
                kept[-1] = end
        else:
            capital = dropped and starts_sentence and re.match(r"[a-z]+ ", clause)
            kept += [clause[0].upper() + clause[1:] if capital else clause, end]
            dropped = False
    return "".join(kept)


@lru_cache(maxsize=64)
def _patterns(name: str) -> list[re.Pattern[str]]:
    """This skill by name, any mention of a skill, and a phrase that credits one."""
    spelled = "[-_ ]".join(map(re.escape, name.split("-")))
    styled = rf"""[`*"'/$]{{0,3}}\b{spelled}\b[`*"']{{0,3}}"""
    named = rf"(?:\b(?:the|an?|my|your) )?(?:{styled} skill\b|\bskill:? (?:named |called )?{styled})"
    credit = rf" (?:using|with|via|from|per|following|according to|based on) (?:{named}(?!')|the skill(?=[.,:;]))"
    return [re.compile(source, re.IGNORECASE) for source in (named, rf"{named}|\bskill(?:\.md|s)?\b", credit)]


def _says_nothing(clause: str) -> bool:
    return all(FILLER.fullmatch(word) for word in re.findall(r"\w[\w']*", clause.replace("'s", "")))
