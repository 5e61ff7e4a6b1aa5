"""Removes an agent's remarks about having a skill or lacking one, and keeps whatever else they say."""

import re
from functools import lru_cache

CLAUSE_END = re.compile(r"((?:[.!?,;:]+(?=\s|$)|\s[—-]\s|—|\n|\s(?:and|but|so)\s)\s*)")
SENTENCE_END = re.compile(r"[.!?:\n]")
SENTENCE = re.compile(r".+?(?:[.!?]+(?:\s+|$)|\n+|$)", re.DOTALL)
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
    if not re.search("skill", text, re.IGNORECASE) and not (narration and name in text):
        return text.strip()
    named, attribution = _patterns(name)
    # Where the request is itself about skills, only remarks about this one are chatter.
    on_topic = re.search(r"(?i)\bskill", named.sub("", request))
    mention = named if on_topic else re.compile(rf"{named.pattern}|\bskill(?:\.md|s)?\b", re.IGNORECASE)
    if narration:
        sentences = SENTENCE.findall(text)
        return "".join(s for s in sentences if not mention.search(s) and not ("-" in name and name in s)).strip()
    kept: list[str] = []
    dropped = after_chatter = False
    parts = CLAUSE_END.split(
        re.sub(r" ?\([^()\n]{1,200}\)", lambda m: "" if _is_chatter(m[0], mention) else m[0], text)
    )
    for clause, end in zip(parts[::2], [*parts[1::2], ""], strict=True):
        # "There is no such skill, so I did it myself" is one remark.
        if _is_chatter(clause, mention) or (after_chatter and _says_nothing(clause)):
            dropped, after_chatter = True, not SENTENCE_END.search(end)
            if kept and not after_chatter and not SENTENCE_END.search(kept[-1]):
                kept[-1] = end
        else:
            opens_sentence = dropped and (not kept or SENTENCE_END.search(kept[-1]))
            kept += [re.sub(r"^[a-z]+\b(?![\w./-])", lambda m: m[0].title(), clause) if opens_sentence else clause, end]
            dropped = False
            after_chatter = False
    return named.sub("the method", attribution.sub("", "".join(kept))).strip()


@lru_cache(maxsize=64)
def _patterns(name: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    spelled = "[-_ ]".join(map(re.escape, name.split("-")))
    styled = rf"""[`*"'/$]{{0,3}}\b{spelled}\b[`*"']{{0,3}}"""
    named = rf"(?:\b(?:the|an?|my|your) )?(?:{styled} skill\b|\bskill:? (?:named |called )?{styled})"
    attribution = rf" (?:using|with|via|from|per|following|according to|based on) (?:{named}|the skill)(?![\w'])"
    return re.compile(named, re.IGNORECASE), re.compile(attribution, re.IGNORECASE)


def _is_chatter(clause: str, mention: re.Pattern[str]) -> bool:
    rest, mentions = mention.subn(" ", clause.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return bool(mentions) and (_says_nothing(rest) or bool(INTENT.match(rest) and not re.search(r"[\d`]", rest)))


def _says_nothing(clause: str) -> bool:
    return all(FILLER.fullmatch(word) or word == "'s" for word in re.findall(r"[\w']+", clause))
