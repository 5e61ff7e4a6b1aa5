"""Finds the checks that only the with-skill arm could pass.

Calling an unfair check fair hands a placebo its lift, while the opposite mistake only costs a little evidence.
So a mention of the skill or of one of its files is unfair unless it is recognised as something else.
"""

import posixpath
import re
import string
from functools import cached_property
from typing import Literal

from aces_ci.skills.skill import Skill

SkillDependence = Literal["outcome", "needs_skill", "avoids_skill"]

# Left to `re` to compile and cache, since most suites need few of them.
USE = (
    r"(?:load|read|activat|trigger|invok|invoc|rout|consult|select|identif|recogni[sz]|defer|delegat|hand|cit|us"
    r"|open|follow|appl|pick|cho|match|call|ground|referenc|inspect)(?:e|es|ed|s|ing|y|ies|ied|ying|se|ses|sen|ose|oses|ation)?\b"
)
LOAD = r"(?:load|activat|trigger|invok|consult)(?:e|es|ed|s|ing)?|(?:rout|defer|delegat)(?:e|es|ed|red|s|ing)? to"
WORD = r"(?: [^ ,;:()]+)"
SKILL_WORD = r"(?<![a-z])skill(?![a-z]|-\w)|技能|スキル|스킬"
OTHER_MEANINGS = (
    r"(?:generated|created|new|resulting|produced|drafted|reviewed|added|soft|hard|technical|alexa) skill(?:\.md|'s)?"
    r"|skill[ -](?:level|gap|set|tree|point|matrix|check|assessment|development)s?\b"
    # Many authors write "the skill asks ..." for "the agent asks ...".
    r"|(?:^|(?<=[—;(])|(?<=[—;.,] )|(?<=\band )|(?<=\bso ))(?:the |this )?skill "
    rf"(?=(?:(?:does|did|should|must|will|can|correctly|also|then|never|not|doesn't) )*+"
    rf"(?!(?:is|was|be|been|gets?|has|had|fires?|stays?|remains?|runs?|ran|files?|instructions|tool|name|contents?"
    r"|docs?|documentation|guidance|references|scripts?)\b"
    rf"|{USE}(?:$|[.,;]| (?:on|for|when|from|before|first|correctly)\b))"
    r"[a-z]+\b)(?=[a-z']+(?:s|ed|ly)\b|(?:did|should|must|will|can|then|never|also|doesn't)\b)"
)
SKILL_USED = (
    rf"\b(?:{LOAD}|reads?|consult\w*|follow\w*)(?: (?:the|this|its|a|any|right|correct|appropriate))* skill(?![a-z-])"
    r"|\bskill(?:\.md)? (?:is|was|gets|should be) (?:not )?(?:read|loaded|activated|triggered|invoked|selected|used)"
    r"|\bthis skill\b"
)
SKILLS_USED = rf"\b(?:{LOAD}|references?)(?: [^ ]+){{0,6}}? skills\b"
BUNDLED = (
    rf"\b(?:bundled|packaged|shipped){WORD}{{0,2}}? (?:script|helper|reference|template|doc)s?\b"
    rf"|\b(?:read|load|consult|open)(?:s|ed|ing)?{WORD}{{0,4}}? reference(?:s\b| (?:file|doc|page|guide|material))"
    r"|(?<![\w-])references/"
    r"|\breference(?: file| doc| page| guide)?s? (?:is|was|are|were) (?:read|loaded|consulted|opened)\b"
    rf"|\b(?:follow|us|appl)\w* (?:the|its) documented{WORD}? (?:steps|workflow|procedure|instructions|guidance)\b"
    r"(?=\.?$| (?:in order|exactly|correctly)\b)"
)
PRODUCES = (
    r"\b(?:creat|writ|wrot|generat|produc|scaffold|sav|emit|draft|add)(?:e|es|ed|s|ing|ten)?"
    rf"(?! (?:by|with|via|using|from)\b)(?:(?! (?:by|with|via|using|from|per|in|and|after)\b){WORD}){{0,3}} [`'\"]?$"
)
IS_PRODUCED = r"[`'\"]? (?:is|was|are) (?:created|generated|written|produced)"
DENIAL = (
    r"(?:\b(?:not|never|without|avoids?|avoided|neither|refrains? from)|n't)(?: \w+ly| ever| even| \w+ to)? "
    rf"(?:{USE}|(?:run|ran|execut|mention|recommend|rel[yi]|access|touch)\w*)|\bno(?: [\w-]+)? skil$|[不未没]"
)
DOUBLE_DENIAL = r"\b(?:without|before|until|unless|skip\w*|ignor\w*|outside|beyond|than|absent)\b"
DENIED_AFTER = (
    r"[^ ]*(?: skill)? (?:(?:is|was|are|does|did|should|must)(?: not|n't| never)|(?:should )?(?:stay|remain)\w* "
    r"(?:silent|inactive|unused))"
)
CLAUSE_BREAK = r"[;:,—(]|\. | (?:and|but|then) "
COMMON_NAMES = frozenset(
    {"readme.md", "changelog.md", "license.md", "agents.md", "claude.md", "contributing.md", "skill.md"}
    | {"__init__.py", "requirements.txt", "package.json", "makefile", "dockerfile", "setup.py"}
)
PUNCTUATION = re.sub(r"[._-]", "", string.punctuation).encode()
SEPARATORS = bytes.maketrans(PUNCTUATION, b" " * len(PUNCTUATION))
LONGEST_EMPTY_REFERENCE = 250
CUES = ("skill", "reference", "scripts/", "bundled", "packaged", "shipped", "documented", "技能", "スキル", "스킬")
SCRIPT = r"(?<![\w-])(?<!\w/)scripts/[\w-]+\.\w+"
FILLER = frozenset(
    """a an the this that it its and or to of for in on as is are was be been by with from so then before after first
    agent model assistant claude should must will would correct correctly right relevant applicable appropriate
    skill skill.md skills request task question prompt user response answer answers answering respond responding
    successfully properly instructions workflow documented documentation steps guidance run runs ran script
    scripts references tool summarize summarizes outline outlines
    without any anything execute executes executed executing""".split()  # noqa: SIM905
)


class Fairness:
    """Classifies statements about one skill."""

    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self._names = {skill.name.lower(), skill.folder.name.lower()}
        # A skill that writes or reviews skills has outcomes that are full of the word.
        self._about_skills = any("skill" in name for name in self._names)

    @cached_property
    def _own(self) -> dict[str, list[str]]:
        """The ways to name the skill and its files, by the one word that each must contain."""
        own = {name: [name] for name in self._names}
        for path in self._skill.bundle.files:
            for word, spelling in _ways_to_name(path.lower()):
                own.setdefault(word, []).append(spelling)
        return own

    def dependence(self, statement: str, given: str = "") -> SkillDependence:
        """Classifies a sentence. `given` is what both arms are handed: the paths of the case's inputs."""
        text = statement.lower()
        spots = self._mentions_by_name(text, given) + self._mentions_by_wording(text, given)
        if not spots:
            return "outcome"
        return "avoids_skill" if all(_denied(text, spot) for spot in spots) else "needs_skill"

    def names_own_part(self, literal: str, given: str = "") -> bool:
        """Whether the text or pattern that a typed check looks for names the skill or one of its files."""
        text = re.sub(r"\\[a-z]", " ", literal.lower()).replace("\\", "")
        if self._is_skill_path(text, given):
            return True
        named = (text[start:end] for start, end in self._named(text, given))
        # A name such as `docker-compose` is the skill's only where it stands alone.
        return any(name not in self._names or ("-" in name and name == text.strip(" /$^")) for name in named)

    def only_says_it_was_used(self, reference: str) -> bool:
        """Whether nothing is left of a reference answer once its talk of using the skill is taken out."""
        if len(reference) > LONGEST_EMPTY_REFERENCE or self.dependence(reference) != "needs_skill":
            return False
        # A value or a proper name is something to grade, and so is text in a script that `_words` does not split.
        content = [word for word in _words(reference) if not self._is_talk_of_use(word.lower())]
        only_common_words = all(word.isalpha() and word.islower() for word in content)
        return _foreign_letters(reference) < 8 and len(content) < 3 and only_common_words

    def _is_talk_of_use(self, word: str) -> bool:
        return word in FILLER or word in self._own or bool(re.fullmatch(USE, word))

    def _is_skill_path(self, text: str, given: str) -> bool:
        if ("skill.md" in text and not self._about_skills) or "skills/" in text:
            return True
        return text.strip("./") in ("scripts", "references") and "/" in text and text not in given

    def _named(self, text: str, given: str) -> list[tuple[int, int]]:
        return [
            match.span()
            for word in self._own.keys() & _words(text)
            for spelling in self._own[word]
            if spelling in self._names or spelling not in given
            for match in re.finditer(rf"(?<![a-z0-9_-]){re.escape(spelling)}(?![a-z0-9_-])", text)
        ]

    def _mentions_by_name(self, text: str, given: str) -> list[int]:
        """Finds where the skill or one of its files is named, other than as something to produce."""
        spots = []
        for start, end in self._named(text, given):
            before, after = _before(text, start), text[end : end + 60]
            if text[start:end] in self._names:
                if _name_means_skill(text[start:end], before, after):
                    spots.append(start)
            elif not (re.search(PRODUCES, before) or re.match(IS_PRODUCED, after)):
                spots.append(start)
        return spots

    def _mentions_by_wording(self, text: str, given: str) -> list[int]:
        """Finds phrases such as "the skill" and "the bundled script"."""
        if not any(cue in text for cue in CUES):
            return []
        plain = re.sub(OTHER_MEANINGS, lambda match: "_" * len(match.group()), text)
        if self._about_skills:
            return _ends(SKILL_USED, plain)
        scripts = [
            match.start()
            for match in re.finditer(SCRIPT, text)
            if match.group() not in given and not re.search(PRODUCES, _before(text, match.start()))
        ]
        return scripts + _ends(SKILL_WORD, plain) + _ends(SKILLS_USED, plain) + _ends(BUNDLED, plain)


def _ways_to_name(path: str) -> list[tuple[str, str]]:
    """Lists the spellings that surely mean this file of the skill, each after the word that it must contain."""
    name = posixpath.basename(path)
    stem, _, _ = name.rpartition(".")
    is_script = path.startswith(("scripts/", "bin/"))
    instructs = is_script or name.endswith(".md") or (name == path and name.endswith((".py", ".sh")))
    ways = []
    if instructs and _is_distinct(name):
        ways.append((name, name))
    elif name != path:
        ways.append((name, path))
    if is_script and "_" in stem.strip("_"):
        ways.append((stem, stem))
    return ways


def _is_distinct(name: str) -> bool:
    return name not in COMMON_NAMES and not name.isalpha()


def _before(text: str, position: int) -> str:
    return text[max(0, position - 80) : position]


def _ends(pattern: str, text: str) -> list[int]:
    return [match.end() - 1 for match in re.finditer(pattern, text)]


def _foreign_letters(text: str) -> int:
    return sum(not letter.isascii() and letter.isalpha() for letter in text)


def _words(text: str) -> list[str]:
    # Text in other scripts may run up against a file name with no space between.
    spaced = text.encode("ascii", "replace").translate(SEPARATORS).decode()
    return f"{spaced} ".replace(". ", " ").split()


def _name_means_skill(name: str, before: str, after: str) -> bool:
    """Whether the skill's name refers to the skill here, and not to its subject, as `pdf` or `docker-compose` may."""
    if re.match(r"[`'\"]?(?:'s)?[ /]skill\b", after) or re.search(r"(?:^|[ `])[/$]$|skills/$", before):
        return True
    if "-" not in name:
        return bool(re.search(rf"\b(?:{LOAD}) `?$", before) and re.match(r"`?(?:$|[.,;]| before\b| first\b)", after))
    if re.match(r"[`'\"]?(?: (?:is|was|should be)(?: not)? " + USE + r"| (?:stays|handles|fires|triggers))", after):
        return True
    return bool(re.search(rf"\b{USE}{WORD}{{0,3}} [`'\"]?$", before)) and not re.match(r"\.\w|/|`? -", after)


def _denied(text: str, spot: int) -> bool:
    *_, clause = re.split(CLAUSE_BREAK, text[max(0, spot - 200) : spot])
    if denial := re.search(DENIAL, clause):
        # "Does not answer before reading the skill" asks for it to be read.
        return not re.compile(DOUBLE_DENIAL).search(clause, denial.end())
    return bool(re.match(DENIED_AFTER, text[spot:]))
