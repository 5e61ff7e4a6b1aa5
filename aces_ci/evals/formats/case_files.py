"""A folder of JSON or YAML files, each of which holds a case or a few."""

import re

from aces_ci.evals.suite_files import is_file, names_in
from aces_ci.skills.layout import SUITE_SUFFIXES
from aces_ci.skills.skill import Skill

CASE_FOLDERS = ("cases", "scenarios", "tasks")
# The record of a run may repeat its prompts.
NOT_CASES = re.compile(r"\..*|config\.ya?ml|(?:.*[-_.])?(?:results?|benchmark|grading|history)(?:[-_.][-\d]*)?\.\w+")


def data_files(folder: str, skill: Skill) -> list[str]:
    """Lists the files that may hold cases, in the eval folder and in its `cases/`."""
    folders = [folder, *(f"{folder}/{name}" for name in CASE_FOLDERS)]
    paths = [f"{one}/{name}" for one in folders for name in names_in(one, skill) if _may_hold_cases(name.lower())]
    return [path for path in paths if is_file(path, skill)]


def _may_hold_cases(name: str) -> bool:
    return name.endswith(SUITE_SUFFIXES) and not NOT_CASES.fullmatch(name)
