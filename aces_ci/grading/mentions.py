"""Removes an agent's remarks about having a skill or lacking one.

From an answer, only a fixed set of phrases is ever removed, so whatever else it says survives. A judge that guesses
the arm does less harm than one that is shown the wrong answer.
"""

import re
from functools import lru_cache
from typing import NamedTuple

CLAUSE_END = re.compile(r"((?:[.!?,;:](?=\s|$)(?: (?:and|but|so)\b)?|\s[—-]\s|—|\n|\s(?:and|but|so)\s)\s*)")
SENTENCE_END = re.compile(r"[.!?:\n]")
SENTENCE = re.compile(r".+?(?:[.!?](?:\s+|$)|\n+|$)", re.DOTALL)
ASIDE = re.compile(r" ?\((?P<text>[^()\n]{1,200})\)")
QUOTED = re.compile(r'(```.*?(?:```|\Z)|^>[^\n]*|"[^"\n]* [^"\n]*")', re.DOTALL | re.MULTILINE)
POINTS_AT_SKILL = re.compile(r"(?i)\b(?:the|this|that|your|any|such|relevant|available|installed) skills?\b")
TALKS_OF_SKILL = re.compile(
    r"(?i)\bskill\b|\b(?:available|installed|relevant|any|load(?:ing)?|list(?:ing)?) skills\b"
    r"|\bskills (?:are )?available"
)

SPEAKER = (
    r"(?:(?:first|now|unfortunately|note) )?(?:I|I'll|I'm|I've|let me)"
    r"(?: (?:will|am|have|just|first|now|successfully|going to))*"
)
LOADS = r"(?:load(?:ed|ing)?|read(?:ing)?|invok(?:ed?|ing)|consult(?:ed|ing)?)"
USES = rf"(?:{LOADS}|us(?:e|ed|ing)|follow(?:ed|ing)?|appl(?:y|ied|ying)|check(?:ed|ing)?)"
CREDITS = r"(?:using|via|(?:as )?per|following|according to|based on)"
CANNOT = r"(?:could ?n[o']t|can ?n?[o']t|do ?n[o']t|did ?n[o']t|(?:was |am )?unable to)"
HERE = r"(?: (?:here|first|now|for this(?: task)?|in this (?:environment|session)))?"
PRESENT = r"(?:available|installed|found|present)"
AFTER_INTENT = r"(?:(?<=I'll)|(?<=I will)|(?<=let me))"
CARRIES_ON = re.compile(
    r"(?i)I(?:'ll| will)? (?:did|do) (?:my best|it myself|it (?:manually|directly))"
    r"|I(?:'ll| will)? (?:answer|proceed|work)(?:ed)?(?: it out)? (?:directly|manually|myself|without it)"
)


class _Phrases(NamedTuple):
    named: re.Pattern[str]
    """This skill, by name."""
    remark: re.Pattern[str]
    """A whole clause that says only that the skill was used, or was not there."""
    credit: re.Pattern[str]
    """Words inside a clause that say only how the rest was done."""


def is_about_skills(request: str, name: str) -> bool:
    """Whether the request does more than point at a skill to use, so that a mention of one may be the answer."""
    return "skill" in POINTS_AT_SKILL.sub("", _phrases(name).named.sub("", request)).lower()


def narration_without_mentions(text: str, name: str, request: str) -> str:
    """Removes each sentence that mentions the skill from what is said on the way to the answer."""
    on_topic = is_about_skills(request, name)

    def mentions_it(sentence: str) -> bool:
        if _phrases(name).named.search(sentence) or ("-" in name and name in sentence):
            return True
        return not on_topic and bool(TALKS_OF_SKILL.search(sentence))

    return "".join(sentence for sentence in SENTENCE.findall(text) if not mentions_it(sentence)).strip()


def answer_without_mentions(text: str, name: str, request: str) -> str:
    """Removes remarks about the skill from an answer. Code and quotations stay, and so does a remark that is all."""
    if "skill" not in text.lower() or is_about_skills(request, name):
        return text.strip()
    pieces = QUOTED.split(text)
    pieces[::2] = [_prose_without_remarks(prose, _phrases(name)) for prose in pieces[::2]]
    blinded = "".join(pieces).strip()
    return blinded if re.search(r"\w", blinded) else text.strip()


def _prose_without_remarks(prose: str, phrases: _Phrases) -> str:
    prose = ASIDE.sub(lambda aside: "" if _fits(phrases.remark, aside["text"]) else aside[0], prose)
    return phrases.credit.sub("", _without_clauses(prose, phrases.remark))


def _fits(phrase: re.Pattern[str], clause: str) -> bool:
    return bool(phrase.fullmatch(clause.strip().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))


def _without_clauses(text: str, remark: re.Pattern[str]) -> str:
    parts = CLAUSE_END.split(text)
    kept: list[str] = []
    after_remark = False
    for clause, end in zip(parts[::2], [*parts[1::2], ""], strict=True):
        starts_sentence = not kept or bool(SENTENCE_END.search(kept[-1]))
        # "There is no such skill, so I did it myself" is one remark.
        is_remark = _fits(remark, clause) or (after_remark and _fits(CARRIES_ON, clause))
        if not is_remark:
            kept += [_capitalised(clause) if after_remark and starts_sentence else clause, end]
        elif not starts_sentence and _ends_sentence(end):
            kept[-1] = end
        after_remark = is_remark
    return "".join(kept)


def _ends_sentence(clause_end: str) -> bool:
    return not clause_end or bool(SENTENCE_END.search(clause_end))


def _capitalised(clause: str) -> str:
    """Capitalises a first word only if it cannot be a command or a name."""
    return re.sub(r"^(?:the|an?|it|there|here|this|you|your) ", lambda word: word[0].capitalize(), clause)


@lru_cache(maxsize=64)
def _phrases(name: str) -> _Phrases:
    spelled = "[-_ ]".join(map(re.escape, name.split("-")))
    named = _skill_called(rf"""[`*"'/$]{{0,3}}\b{spelled}\b[`*"']{{0,3}}""")
    # "The leadership skill" is ordinary English, and "the `leadership` skill" is not.
    exact = re.escape(name)
    unmistakable = _skill_called(rf"[`*/$]{{0,3}}\b{exact}\b[`*]{{0,3}}" if "-" in name else rf"`{exact}`")
    this_skill = rf"(?:{named}|(?:the )?`?SKILL\.md`?)(?:'s (?:instructions|guidance))?"
    remarks = (
        rf"{SPEAKER} {USES} {this_skill}{HERE}",
        rf"{SPEAKER} {LOADS} the skill{HERE}",
        rf"(?:{CREDITS}|(?:after )?{LOADS}) (?:{this_skill}|the skill)",
        rf"{SPEAKER} {CANNOT} (?:find|load|access|see|have access to) {this_skill}{HERE}",
        rf"{unmistakable} (?:is|was)(?: not|n't) {PRESENT}{HERE}",
        rf"(?:there is )?no such skill(?: (?:is|was) {PRESENT})?{HERE}",
    )
    credit = rf" {CREDITS} {unmistakable}(?=[.,:;]|$)|{AFTER_INTENT} use {unmistakable} to(?= )"
    return _Phrases(
        named=re.compile(named, re.IGNORECASE),
        remark=re.compile("|".join(remarks), re.IGNORECASE),
        credit=re.compile(credit, re.IGNORECASE),
    )


def _skill_called(name_pattern: str) -> str:
    return rf"(?:\b(?:the|an?|my|your) )?(?:{name_pattern} skill\b|\bskill:? (?:named |called )?{name_pattern})"
