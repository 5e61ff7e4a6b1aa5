"""Finds the checks that only the with-skill arm could pass.

Calling an unfair check fair hands a placebo its lift, while the opposite mistake only costs a little evidence.
So a mention of the skill or of one of its files is unfair unless it is recognised as something else.
"""

import posixpath
import re
import string
from functools import cached_property
from typing import Literal

from aces_ci.skills.layout import SKILL_FILE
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
    rf"|\b(?:read|load|consult|open)(?:s|ed|ing)?{WORD}{{0,6}}? reference(?=\.?$|[,;]| (?:before|first)\b)"
    r"|\b(?:traceable to|grounded in)(?: the| real)* bundle\b|\bbundle-grounded\b"
    r"|(?<![\w-])references/"
    r"|\breference(?: file| doc| page| guide)?s? (?:is|was|are|were) (?:read|loaded|consulted|opened)\b"
    rf"|\b(?:follow|us|appl)\w* (?:the|its) documented{WORD}? (?:steps|workflow|procedure|instructions|guidance)\b"
    r"(?=\.?$| (?:in order|exactly|correctly)\b)"
)
READS = r"\b(?:read|reads|reading|(?:consult|load|open|check|review)(?:s|ed|ing)?)\b"
IS_READ = r"(?: [a-z]+)? (?:is|was|are|were|gets?|should be|must be)(?: not)? (?:read|consulted|loaded|opened)\b"
DOCUMENT = r" (?:reference|guide|doc|document|page|file|notes)s?\b"
# "The validation script", with the words that say which one.
THE_SCRIPT = r"\b(?:the|its)(?P<which>(?: (?!(?:the|a|an|in|of|to|and|that|for)\b)[\w-]+){0,3}) script\b"
RUNS = r"\b(?:runs?|ran|running|re-?runs?|execut\w+|invok\w+|calls?|called|uses?|used|using|from) $"
IS_RUN = r" (?:exit(?:s|ed)|(?:is|was|gets|should be|must be)(?: not)? (?:run|executed|invoked|called|used))\b"
NEW = r"\b(?:generated|created|new|resulting|produced|final|updated|fixed|user)\b"
SENDS_TO = (
    r"\b(?:load|activat|trigger|invok|consult|select|rout|defer|delegat|dispatch|hand|direct|refer|recommend|suggest)"
    rf"\w*{WORD}{{0,5}} [`'\"]?$"
)
# What a reference says of where the answer comes from, which is nothing about the answer.
SOURCING = (
    r"\b(?:quot|cit|us|nam)\w* only [^.;—]{0,80}? from (?:the|its|that) (?:bundle|skill)(?: \([^)]{0,40}\))?"
    r"|\b(?:rout|defer|hand)\w*(?: out| off)? to (?:other|another) skills?\b[^.;]{0,100}"
    r"|\b(?:even )?(?:though|if|when) the skill is not named|\b\w+-grounded\b"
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
LONGEST_EMPTY_REFERENCE = 400
SHORTEST_STEM = 5
CUES = (
    *("skill", "reference", "scripts/", "bundle", "packaged", "shipped", "documented"),
    *("技能", "スキル", "스킬"),
)
SCRIPT = r"(?<![\w-])(?<!\w/)scripts/[\w-]+\.\w+"
FILLER = frozenset(
    """a an the this that it its and or to of for in on as is are was be been by with from so then before after first
    agent model assistant claude should must will would correct correctly right relevant applicable appropriate
    skill skill.md skills request task question prompt user response answer answers answering respond responding
    successfully properly instructions workflow documented documentation steps guidance run runs ran script
    scripts references tool summarize summarizes outline outlines
    s only strictly exactly walk walks through concrete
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

    @cached_property
    def _script_stems(self) -> set[str]:
        """The first letters of the words in its scripts' names, so that "validation" finds validate.py."""
        shipped = [path for path in self._skill.bundle.files if path.startswith(("scripts/", "bin/"))]
        paths = [*shipped, *re.findall(SCRIPT, self._skill.text)]
        return {word[:SHORTEST_STEM] for path in paths for word in _title(path).split()}

    @cached_property
    def _document_titles(self) -> set[str]:
        """Its Markdown files' names as a person says them, such as "decision criteria"."""
        paths = [path.lower() for path in self._skill.bundle.files if path.lower().endswith(".md")]
        return {_title(path) for path in paths if posixpath.basename(path) not in COMMON_NAMES} - {""}

    def dependence(self, statement: str, given: str = "", prompt: str = "") -> SkillDependence:
        """Classifies a sentence. `given` is what both arms are handed: the paths of the case's inputs."""
        text = statement.lower()
        spots = self._mentions_by_name(text, given) + self._mentions_by_wording(text, given)
        spots += self._described_documents(text, given) + self._neighbours(text)
        # A script that the case is about is the user's, or the agent's own work.
        if "script" in text and not re.search(r"\bscripts?\b", f"{prompt.lower()} {given}"):
            spots += self._described_scripts(text)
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
        about_the_answer = re.sub(SOURCING, " ", reference)
        content = [word for word in _words(about_the_answer) if not self._is_talk_of_use(word.lower())]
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

    def _described_scripts(self, text: str) -> list[int]:
        """Finds "the validation script" where the skill has such a script, and "the script" where one is run."""
        spots = []
        for match in re.finditer(THE_SCRIPT, text) if self._script_stems else ():
            before, which = _before(text, match.start()), match["which"]
            if re.search(NEW, which) or re.search(PRODUCES, before):
                continue
            is_named = any(word[:SHORTEST_STEM] in self._script_stems for word in which.replace("-", " ").split())
            if is_named or re.search(RUNS, before) or re.match(IS_RUN, text[match.end() :]):
                spots.append(match.end() - 1)
        return spots

    def _described_documents(self, text: str, given: str) -> list[int]:
        """Finds one of the skill's documents that is read, by its title and not its file's name."""
        spaced, inputs = text.replace("-", " "), re.sub("[-_]", " ", given)
        titles = [title for title in self._document_titles if title in spaced and title not in inputs]
        return [
            match.end() - 1
            for title in titles
            for match in re.finditer(rf"\b{re.escape(title)}\b(?![./]\w)", spaced)
            if _is_read_as_a_document(title, _before(spaced, match.start()), spaced[match.end() :])
        ]

    def _neighbours(self, text: str) -> list[int]:
        """Finds where the agent is sent to a skill beside this one, which says nothing of the result."""
        return [
            match.start()
            for match in re.finditer(r"(?<![\w-])[a-z0-9]+(?:-[a-z0-9]+)+(?![\w-]|[./]\w)", text)
            if self._is_neighbour(match.group()) and _is_sent_to(_before(text, match.start()))
        ]

    def _is_neighbour(self, name: str) -> bool:
        return name not in self._names and self._skill.locate(f"../{name}/{SKILL_FILE}").kind == "file"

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


def _title(path: str) -> str:
    stem, _ = posixpath.splitext(posixpath.basename(path).lower())
    return re.sub("[-_]+", " ", stem).strip()


def _is_read_as_a_document(title: str, before: str, after: str) -> bool:
    """One word, such as "rounding", is a topic unless it is called a document. Several may stand alone."""
    is_called_one = bool(re.match(DOCUMENT, after))
    if re.match(IS_READ, after):
        return is_called_one or (" " in title and "consulted" in after[:40])
    verb = READS if is_called_one else r"\bconsult\w*"
    return (is_called_one or " " in title) and bool(re.search(rf"{verb}(?: the| its)? $", before))


def _is_sent_to(before: str) -> bool:
    return bool(re.search(r"(?:^|[ `(])[/$]$|skills/$", before) or re.search(SENDS_TO, before))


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


class AllFair(Fairness):
    """Classifies no sentence, for a reader that grades nothing."""

    def dependence(self, statement: str, given: str = "", prompt: str = "") -> SkillDependence:
        return "outcome"
