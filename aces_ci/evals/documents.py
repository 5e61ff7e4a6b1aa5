"""Finds a skill's files of cases, and the cases in each. Paths are those of the skill's `Tree`."""

import posixpath
from typing import Any, NamedTuple

from aces_ci.errors import UsageError
from aces_ci.evals.fields import without
from aces_ci.evals.formats.base import Location, SuiteFile, WrittenCase
from aces_ci.evals.formats.native import SUITE_FILES
from aces_ci.evals.formats.registry import CASE_LISTS, FILE_NAMES, FORMATS, PROMPT_KEYS
from aces_ci.evals.formats.triggers import TRIGGER_LISTS, read_trigger_lists
from aces_ci.evals.suite_files import first_file, is_file, names_in, shown
from aces_ci.skills.layout import EVAL_FOLDERS
from aces_ci.skills.skill import Skill


class SuitePaths(NamedTuple):
    folder: str
    """The eval folder, or where it would be."""
    files: list[str]


def locate(skill: Skill) -> SuitePaths:
    outside = skill.outside_suite
    if outside and is_file(outside, skill):
        return SuitePaths(posixpath.dirname(outside), [outside])
    own_folders = [posixpath.join(skill.location, name) for name in EVAL_FOLDERS]
    folders = [outside, *own_folders] if outside else own_folders
    for folder in folders:
        if file := _whole_suite_in(folder, skill):
            return SuitePaths(folder, [file])
    if file := first_file(posixpath.join(skill.location, "benchmark"), skill, *SUITE_FILES):
        return SuitePaths(posixpath.dirname(file), [file])
    if file := first_file(skill.location, skill, *SUITE_FILES):
        return SuitePaths(own_folders[0], [file])
    return _spread_suite_in(folders, skill)


def _whole_suite_in(folder: str, skill: Skill) -> str | None:
    present = {name.lower(): name for name in names_in(folder, skill)}
    return next((f"{folder}/{present[name]}" for name in FILE_NAMES if name in present), None)


def _spread_suite_in(folders: list[str], skill: Skill) -> SuitePaths:
    for folder in folders:
        files = [file for reader in FORMATS for file in reader.find_files(folder, skill)]
        if files or "harbor" in names_in(folder, skill):
            # Cases without ids are numbered, so the order is fixed: the folder's own files, then those below it.
            return SuitePaths(folder, sorted(files, key=lambda file: file.count("/")))
    return SuitePaths(folders[0], [])


def has_suite(skill: Skill) -> bool:
    folder, files = locate(skill)
    return bool(files) or "harbor" in names_in(folder, skill)


def read_cases(files: list[str], skill: Skill) -> list[WrittenCase]:
    return [case for path in files for case in _cases_in(SuiteFile(path, skill))]


def _cases_in(file: SuiteFile) -> list[WrittenCase]:
    for reader in FORMATS:
        if (cases := reader.read_cases(file)) is not None:
            return cases
    if file.data is None:
        return []
    if (location := case_list(file.data)) is not None:
        return _listed_cases(file, location)
    if _is_case(file.data):
        folder, name = posixpath.split(file.path)
        default_id = {"id": posixpath.basename(folder)} if name == "eval.json" else {}
        return [WrittenCase(file.path, (), default_id | file.data, {})]
    if (cases := read_trigger_lists(file)) is not None:
        return cases
    raise UsageError(f'{file.name}: no list of cases was found. Write {{"evals": [{{"prompt": "..."}}]}}.')


def _listed_cases(file: SuiteFile, location: Location) -> list[WrittenCase]:
    listed, header = file.data, {}
    if location:
        (key,) = location
        listed, header = file.data[key] or [], without(file.data, str(key))
    for number, case in enumerate(listed, 1):
        if not isinstance(case, dict):
            raise UsageError(f'{file.name}: case {number}: write it as an object, such as {{"prompt": "..."}}.')
    return [WrittenCase(file.path, (*location, index), case, header) for index, case in enumerate(listed)]


def case_list(document: Any) -> Location | None:
    """Finds where a document keeps its list of cases, if it has one."""
    if isinstance(document, list):
        return ()
    if not isinstance(document, dict) or _has_plain_prompt(document):
        return None
    for key in CASE_LISTS:
        if isinstance(document.get(key), list):
            return (key,)
    return _unnamed_case_list(document)


def _unnamed_case_list(document: dict[str, Any]) -> Location | None:
    candidates = [key for key, value in document.items() if holds_cases(value)]
    if len(candidates) == 1 and document.keys().isdisjoint((*PROMPT_KEYS, *TRIGGER_LISTS)):
        return tuple(candidates)
    # In YAML, a bare `evals:` is how one starts a list.
    if not candidates and "evals" in document and document["evals"] is None:
        return ("evals",)
    return None


def _has_plain_prompt(document: dict[str, Any]) -> bool:
    """Whether this is surely one case. Beside a list, `task` or `input` may describe the whole suite."""
    return isinstance(document.get("question"), str) or isinstance(document.get("prompt"), str)


def _is_case(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint((*PROMPT_KEYS, "turns"))


def holds_cases(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_case, value))


def case_ids(cases: list[WrittenCase], skill: Skill) -> list[str]:
    """Gives each case's id. A case with none goes by its name, or else by its position."""
    taken = _written_ids(cases, skill)
    ids = []
    for number, case in enumerate(cases, 1):
        case_id = case.fields.get("id")
        if case_id in (None, ""):
            case_id = str(case.fields.get("name") or number)
            while case_id in taken:
                case_id = f"{case_id}-{number}"
            taken.add(case_id)
        ids.append(str(case_id))
    return ids


def _written_ids(cases: list[WrittenCase], skill: Skill) -> set[str]:
    ids: set[str] = set()
    for number, case in enumerate(cases, 1):
        case_id = case.fields.get("id")
        if isinstance(case_id, bool | list | dict):
            raise UsageError(f"{shown(case.file, skill)}: case {number}: `id` must be text or a number.")
        if case_id in (None, ""):
            continue
        if str(case_id) in ids:
            raise UsageError(f"{shown(case.file, skill)}: case {case_id}: two cases have this id. Change one.")
        ids.add(str(case_id))
    return ids
