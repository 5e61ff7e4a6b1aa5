"""Where a skill's cases are kept, and how they are laid out in each kind of file. Paths are those of its `Tree`."""

import json
import posixpath
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from aces_ci.errors import UsageError
from aces_ci.files import KEEP_ONE, decode, parse_yaml
from aces_ci.skills.layout import EVAL_FOLDERS
from aces_ci.skills.skill import Skill

MAX_FILE_BYTES = 10_000_000
SUITE_FILES = ("evals.json", "evals.jsonl", "evals.yaml", "evals.yml")
FOLDER_FILES = (*SUITE_FILES, "dataset.json", "dataset.jsonl", "eval.yaml", "eval.yml", "cases.json")
TRIGGER_FILE = re.compile(r".*(trigger|eval[-_]queries|eval[-_]set).*\.(jsonl?|ya?ml)")
PROMPT_KEYS = ("question", "prompt", "task", "query", "input", "user_request", "user_prompt", "user_message")
CASE_LISTS = ("evals", "cases", "test_cases", "tests", "scenarios", "stimuli", "expects", "queries")
TRIGGER_LISTS = {"should_trigger": True, "positive": True}
TRIGGER_LISTS |= dict.fromkeys(("should_not_trigger", "negative", "near_neighbor"), False)

Location = tuple[str | int, ...]


class Entry(NamedTuple):
    """One case, as written."""

    file: str
    location: Location
    fields: dict[str, Any]
    header: dict[str, Any]
    """What its file holds beside the cases."""


def shown(path: str, skill: Skill) -> str:
    if path.startswith(f"{skill.location}/"):
        return f"{skill.path}{path.removeprefix(skill.location)}".removeprefix("./")
    return posixpath.normpath(posixpath.join(skill.path, posixpath.relpath(f"/{path}", f"/{skill.location}")))


def names_in(folder: str, skill: Skill) -> Collection[str]:
    real, kind = skill.tree.locate(folder)
    if kind == "outside":
        raise _outside(folder, skill)
    return skill.tree.children(real) if kind == "folder" else ()


def first_file(folder: str, skill: Skill, *names: str) -> str | None:
    present = names_in(folder, skill)
    return next((posixpath.join(folder, name) for name in names if name in present), None)


def read_text(path: str, skill: Skill) -> str:
    name, (real, kind) = shown(path, skill), skill.tree.locate(path)
    if kind == "outside":
        raise _outside(path, skill)
    if kind != "file":
        raise UsageError(f"{name}: there is no file here. Add it, or repair the link.")
    if skill.tree.size(real) > MAX_FILE_BYTES:
        raise UsageError(f"{name}: it is over {MAX_FILE_BYTES // 10**6} MB. Move large inputs into `files`.")
    return decode(skill.tree.read(real).content, name)


def _outside(path: str, skill: Skill) -> UsageError:
    return UsageError(
        f"{shown(path, skill)}: the link leaves the repository, so it is not read. Put the real one here."
    )


def locate(skill: Skill) -> tuple[str, list[str]]:
    """The eval folder, and the files of cases."""
    outside = skill.outside_suite
    if outside and skill.tree.locate(outside)[1] == "file":
        return posixpath.dirname(outside), [outside]
    own = [posixpath.join(skill.location, name) for name in EVAL_FOLDERS]
    folders = [outside, *own] if outside else own
    for folder in folders:
        present = {name.lower(): name for name in names_in(folder, skill)}
        if name := next((present[name] for name in FOLDER_FILES if name in present), None):
            return folder, [f"{folder}/{name}"]
    if file := first_file(posixpath.join(skill.location, "benchmark"), skill, *SUITE_FILES):
        return posixpath.dirname(file), [file]
    if file := first_file(skill.location, skill, *SUITE_FILES):
        return own[0], [file]
    for folder in folders:
        names = names_in(folder, skill)
        files = [f"{folder}/{name}" for name in names if TRIGGER_FILE.fullmatch(name)]
        files += [file for name in names if skill.tree.locate(file := f"{folder}/{name}/eval.json")[1] == "file"]
        if files or "harbor" in names:
            return folder, files
    return folders[0], []


def has_suite(skill: Skill) -> bool:
    folder, files = locate(skill)
    return bool(files) or "harbor" in names_in(folder, skill)


def parse(text: str, name: str, *, yaml: bool = False) -> Any:
    """Plain JSON data, whatever the file's format. JSON Lines give a list."""
    if yaml or name.lower().endswith((".yaml", ".yml")):
        try:
            return from_json(to_json(parse_yaml(text, name)))  # dates become text
        except ValueError:
            raise UsageError(f"{name}: it holds binary data or refers to itself. Use plain values.") from None
    if name.lower().endswith(".jsonl"):
        return [_json(line, f"{name}:{number}") for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    return _json(text, name) if text.strip() else None


def _json(text: str, where: str) -> Any:
    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        for key, value in pairs if len(fields) < len(pairs) else ():
            # JSON has no comments, so people repeat keys such as `//` and `_comment`.
            if repr(value) != repr(fields[key]) and key.strip("_$/#") not in ("", "comment"):
                within = f" where `id` is {fields['id']}" if "id" in fields else ""
                raise UsageError(f"{where}: `{key}` is given twice{within}. {KEEP_ONE}")
        return fields

    try:
        from_json(text, allow_inf_nan=False)  # it refuses deep nesting and half characters, which `json` does not
        return json.loads(text, object_pairs_hook=unambiguous)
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
    known = [key for key in CASE_LISTS if isinstance(document.get(key), list)]
    others = [key for key, value in document.items() if holds_cases(value)]
    alone = len(others) == 1 and document.keys().isdisjoint((*PROMPT_KEYS, *TRIGGER_LISTS))
    # In YAML, a bare `evals:` is how one starts a list.
    started = ["evals"] if document.get("evals", True) is None and not others else []
    return next(((key,) for key in known + others * alone + started), None)


def holds_cases(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(case, dict) and case.keys() & PROMPT_KEYS for case in value)


def read_entries(file: str, skill: Skill) -> list[Entry]:
    name = shown(file, skill)
    document = parse(read_text(file, skill), name)
    if document is None:
        return []
    if (at := case_list(document)) is not None:
        header = {key: value for key, value in document.items() if key != at[0]} if at else {}
        cases = (document[at[0]] or []) if at else document
        for number, case in enumerate(cases, 1):
            if not isinstance(case, dict):
                raise UsageError(f'{name}: case {number}: write it as an object, such as {{"prompt": "..."}}.')
        return [Entry(file, (*at, index), case, header) for index, case in enumerate(cases)]
    if isinstance(document, dict):
        if any(key in document for key in PROMPT_KEYS):
            named = {"id": file.split("/")[-2]} if file.endswith("/eval.json") else {}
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
    if not isinstance(item, dict):
        return {"prompt": item}
    return item if item.keys() & PROMPT_KEYS else {"prompt" if key == "text" else key: item[key] for key in item}
