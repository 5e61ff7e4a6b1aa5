"""The Claude Code plugins that hold a set of skills, as an agent is given them."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from aces_ci.agents.base import PluginBundle
from aces_ci.errors import UsageError
from aces_ci.evals.withholding import holds
from aces_ci.files import File, Files, decode
from aces_ci.skills.layout import EVAL_FOLDERS, SKILL_FILE, answer_keys
from aces_ci.skills.skill import Skill
from aces_ci.skills.tree import path_and_parents
from aces_ci.trials.withheld import CaseQuotes, places_of, without_secrets

MANIFEST = ".claude-plugin/plugin.json"
WORKING_PARTS = (".claude-plugin/", "agents/", "commands/", "hooks/", "scripts/")
SAFE_NAME = re.compile(r"\w[\w.-]{0,99}")


def plugin_folder(skill: Skill) -> str | None:
    """Finds the nearest folder, from the skill's own up, that has a plugin's manifest."""
    nearest_first = reversed(list(path_and_parents(skill.location)))
    return next((each for each in nearest_first if skill.tree.locate(posixpath.join(each, MANIFEST)).exists), None)


def plugins_holding(skills: Sequence[Skill], prompts: Sequence[str]) -> tuple[PluginBundle, ...]:
    """Reads each plugin whole, but for its evals and for skills other than these. Raises `UsageError`."""
    by_folder: dict[str, list[Skill]] = {}
    for skill in skills:
        if (folder := plugin_folder(skill)) is not None:
            by_folder.setdefault(folder, []).append(skill)
    return tuple(_plugin(folder, members, CaseQuotes(prompts)) for folder, members in sorted(by_folder.items()))


def _plugin(folder: str, skills: list[Skill], quotes: CaseQuotes) -> PluginBundle:
    files = _parts_but_skills(folder, skills, quotes)
    folders = {skill.bundle.name: skill.location.removeprefix(folder).strip("/") for skill in skills}
    for skill in skills:
        inside = folders[skill.bundle.name]
        files |= {posixpath.join(inside, path): file for path, file in skill.bundle.files.items()}
    return PluginBundle(_name_in(files, posixpath.join(folder, MANIFEST)), dict(sorted(files.items())), folders)


def _parts_but_skills(folder: str, skills: list[Skill], quotes: CaseQuotes) -> Files:
    every = skills[0].files_in(skills[0].root / folder)
    places = {place for skill in skills for place in places_of(skill)} - {folder}
    keys = answer_keys(every)
    parts = {}
    for path, file in every.items():
        is_of_a_skill = any(holds(place, posixpath.join(folder, path)) for place in places)
        if not (is_of_a_skill or path in keys or _is_for_testing(path, file, quotes)):
            parts[path] = replace(file, content=without_secrets(path, file.content))
    return parts


def _is_for_testing(path: str, file: File, quotes: CaseQuotes) -> bool:
    """Tells evals and reports from the plugin's working parts, which may quote a prompt as an example."""
    *folders, name = path.split("/")
    if name == SKILL_FILE or any(folder in EVAL_FOLDERS for folder in folders):
        return True
    return not path.startswith(WORKING_PARTS) and quotes.are_in(file.content)


def _name_in(files: Files, shown_as: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        name = json.loads(decode(files[MANIFEST].content, shown_as))["name"]
        if SAFE_NAME.fullmatch(name):
            return str(name)
    raise UsageError(f"{shown_as}: write it as a JSON object with a `name` of letters, digits and hyphens.")
