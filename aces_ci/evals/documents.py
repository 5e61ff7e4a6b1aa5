"""Where a skill's cases are kept, and how they are laid out in each kind of file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from aces_ci.errors import UsageError
from aces_ci.files import decode, parse_yaml
from aces_ci.settings import Settings
from aces_ci.skills.skill import Skill

MAX_FILE_BYTES = 10_000_000
SUITE_FILES = ("evals.json", "evals.jsonl", "evals.yaml", "evals.yml")
FOLDER_FILES = (*SUITE_FILES, "dataset.json", "dataset.jsonl", "eval.yaml", "eval.yml")
PROMPT_KEYS = ("question", "prompt", "task", "query", "input")
CASE_LISTS = ("evals", "cases", "test_cases", "tests", "scenarios", "stimuli", "expects", "queries")
TRIGGER_LISTS = {"should_trigger": True, "should_not_trigger": False}

Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Entry:
    """One case, as written."""

    file: Path
    location: Location
    fields: dict[str, Any]
    header: dict[str, Any]
    """What its file holds beside the cases."""


def shown(path: Path, skill: Skill) -> str:
    return Path(os.path.normpath(Path(skill.path, os.path.relpath(path, skill.folder)))).as_posix()


def within_root(path: Path, skill: Skill) -> Path | None:
    """The path with its links resolved, unless that leaves the repository."""
    real = Path(os.path.realpath(path))
    return real if real.is_relative_to(os.path.realpath(skill.root)) else None


def read_text(path: Path, skill: Skill) -> str:
    name = shown(path, skill)
    if not within_root(path, skill):
        raise UsageError(f"{name}: it lies outside the repository, so it is not read. Move it inside.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{name}: it is over {MAX_FILE_BYTES // 10**6} MB. Move large inputs into `files`.")
    return decode(path.read_bytes(), name)


def first_file(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if os.path.isfile(os.path.join(folder, name))), None)  # noqa: PTH113, PTH118


def configured_place(skill: Skill, settings: Settings) -> Path | None:
    if not settings.evals:
        return None
    relative = skill.folder.relative_to(skill.root).as_posix()
    return skill.root / settings.evals.replace("{name}", skill.folder.name).replace("{path}", relative)


def locate(skill: Skill, settings: Settings) -> tuple[Path, list[Path]]:
    """The eval folder, and the files of cases. With none, the folder is where they would go."""
    place = configured_place(skill, settings)
    if place and place.is_file():
        return place.parent, [place]
    default = skill.folder / "evals"
    folders = [folder for folder in (place, default, skill.folder / "eval") if folder and folder.is_dir()]
    for folder in folders:
        if file := first_file(folder, *FOLDER_FILES):
            return folder, [file]
    if file := first_file(skill.folder, "benchmark/evals.json"):
        return file.parent, [file]
    if file := first_file(skill.folder, *SUITE_FILES):
        return default, [file]
    for folder in folders:
        files = sorted([*folder.glob("*/eval.json"), *folder.glob("*trigger*.json")])
        if files or (folder / "harbor").is_dir():
            return folder, [file for file in files if file.is_file()]
    return (place.parent if place.name.endswith(FOLDER_FILES) else place) if place else default, []


def parse(text: str, name: str) -> Any:
    """Plain JSON data, whatever the file's format. JSON Lines give a list."""
    if name.endswith((".yaml", ".yml")):
        try:
            return from_json(to_json(parse_yaml(text, name)))  # dates become text
        except ValueError:
            raise UsageError(f"{name}: it holds binary data or refers to itself. Use plain values.") from None
    if name.endswith(".jsonl"):
        return [_json(line, f"{name}:{number}") for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    return _json(text, name) if text.strip() else None


def _json(text: str, where: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise UsageError(
            f"{where}: invalid JSON: {error}. Look there for a missing quote, a stray comma or a comment."
        ) from None


def case_list(document: Any) -> Location | None:
    """Where the document keeps its list of cases, if it has one."""
    if isinstance(document, list):
        return ()
    if not isinstance(document, dict) or any(isinstance(document.get(key), str) for key in PROMPT_KEYS[:2]):
        return None
    return next(((key,) for key in CASE_LISTS if isinstance(document.get(key), list)), None)


def read_entries(file: Path, skill: Skill) -> list[Entry]:
    name = shown(file, skill)
    document = parse(read_text(file, skill), name)
    if document is None:
        return []
    if (at := case_list(document)) is not None:
        header = {key: value for key, value in document.items() if key != at[0]} if at else {}
        cases = document[at[0]] if at else document
        for number, case in enumerate(cases, 1):
            if not isinstance(case, dict):
                raise UsageError(f'{name}: case {number}: write it as an object, such as {{"prompt": "..."}}.')
        return [Entry(file, (*at, index), case, header) for index, case in enumerate(cases)]
    if isinstance(document, dict):
        if any(key in document for key in PROMPT_KEYS):
            named = {"id": file.parent.name} if file.name == "eval.json" else {}
            return [Entry(file, (), named | document, {})]
        if lists := [key for key in TRIGGER_LISTS if isinstance(document.get(key), list)]:
            header = {key: value for key, value in document.items() if key not in lists}
            return [
                Entry(file, (key, index), {"should_trigger": TRIGGER_LISTS[key]} | _as_case(item), header)
                for key in lists
                for index, item in enumerate(document[key])
            ]
    raise UsageError(f'{name}: no list of cases was found. Write {{"evals": [{{"prompt": "..."}}]}}.')


def _as_case(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"prompt": item}
