"""What a path's names say about it: a fixture or a real skill, an answer key or a part of the skill."""

import re
from collections.abc import Collection, Iterable

SKILL_FILE = "SKILL.md"
EVAL_FOLDERS = ("evals", "eval")
SUITE_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")
CARDS = ("BENCHMARK.md", "BENCHMARK.svg")

_FIXTURES = re.compile(r"(.*[-_.])?(fixtures?|testdata)_*|test[-_]data|(mock|test)[-_]skills|__(tests|mocks)__")
# These may also be the name of a group of skills, or of a plugin.
_SUPPORT = re.compile(r"[_.]?(tests?|templates?|evals?|mocks)")
_GROUPING = ("skills", "plugins")
_PARTS_OF_A_SKILL = re.compile(r"[_.]?(assets|references?|resources|examples?|samples?|templates?|evals?|fixtures?)")

SUITE_FILE = re.compile(r"(trigger[-_])?evals\.(jsonl?|ya?ml)|trigger[-_]eval\.json|eval[-_](set|queries)\.json")
_REPORT_FILES = (*CARDS, "EVAL.md", "skill-card.md", ".aces.yml")
_AT_THE_TOP = re.compile(r"evals?/.*|eval\.(json|ya?ml)|benchmarks?\.json|([^/]*workspace/)?iteration-\d+/.*", re.S)
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_TEST_FOLDERS = (*EVAL_FOLDERS, "benchmark", "benchmarks", "test", "tests")


def fixture_word(folder: str, skills: Collection[str]) -> str | None:
    """The name in `folder` that marks it as a fixture or template. `skills` are the real ones above it."""
    names = folder.split("/")
    within_skill = False
    for depth, name in enumerate(names):
        parent = "/".join(names[:depth])
        within_skill = parent in skills or (within_skill and names[depth - 1] != "skills")
        if "/".join(names[: depth + 1]) in skills:
            continue
        word, is_leaf = name.lower(), depth == len(names) - 1
        names_a_group = depth > 0 and names[depth - 1] in _GROUPING
        if within_skill and not names_a_group and _PARTS_OF_A_SKILL.fullmatch(word):
            return name
        if not is_leaf and (_FIXTURES.fullmatch(word) or (_SUPPORT.fullmatch(word) and not names_a_group)):
            return name
    return None


def is_part(folder: str) -> bool:
    """Whether, directly inside a skill, this folder could hold only fixtures."""
    *parents, name = folder.split("/")
    return bool(_PARTS_OF_A_SKILL.fullmatch(name.lower())) and not (parents and parents[-1] in _GROUPING)


def answer_keys(paths: Iterable[str]) -> set[str]:
    """Those paths, relative to a skill's folder, that tell how the skill is tested or how it scored."""
    split = {path: path.split("/") for path in paths}
    suites = tuple(
        path.removesuffix(names[-1])
        for path, names in split.items()
        if len(names) > 1 and names[-2] in _TEST_FOLDERS and SUITE_FILE.fullmatch(names[-1])
    )
    return {
        path
        for path, names in split.items()
        if names[-1] in _REPORT_FILES
        or SUITE_FILE.fullmatch(names[-1])
        or _AT_THE_TOP.fullmatch(path.lower())
        or path.startswith(suites)
        or (names[0] == ".." and any(name in EVAL_FOLDERS for name in names[:-1]))
    }


def is_macos_metadata(path: str, content: bytes) -> bool:
    """Tells whether this is the `._NAME` file in which macOS keeps another file's attributes."""
    return content.startswith(_APPLE_DOUBLE) and path.rpartition("/")[2].startswith("._")
