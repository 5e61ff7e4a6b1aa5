"""The settings that a change is held to: the caller's flags over the base commit's `.aces.yml`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aces_ci.errors import UsageError
from aces_ci.settings import SETTINGS_FILE, Settings
from aces_ci.skills.git import Repository


@dataclass(frozen=True)
class Policy:
    settings: Settings
    preview: str | None = None
    """What the change does to `.aces.yml`, which this run does not obey."""
    refusal: str | None = None


def policy_between(flags: Mapping[str, Any], trusted: bytes | None, proposed: bytes | None) -> Policy:
    """From the file's content before and after the change."""
    if trusted == proposed:
        return Policy(Settings.load(flags, trusted))
    Settings.load(flags)  # so that a bad flag is not blamed on the file
    try:
        after = Settings.load(flags, proposed)
    except UsageError as error:
        raise UsageError(f"This change would break every later run. {error}") from None
    try:
        settings = Settings.load(flags, trusted)
    except UsageError:
        # With the endpoint unknown, a key might go to the wrong provider, so no model is called.
        return Policy(
            Settings.load({**flags, "rubric": False, "require-live": after.require_live}),
            f"The base commit's `{SETTINGS_FILE}` is broken and this change repairs it, so defaults were used.",
            f"No live run can start while the base commit's `{SETTINGS_FILE}` is broken. Merge the repair by itself.",
        )
    old, new = (each.model_dump(mode="json") for each in (settings, after))
    changes = [f"`{key}` from {json.dumps(old[key])} to {json.dumps(new[key])}" for key in old if old[key] != new[key]]
    what = f"changes {'; '.join(changes)}" if changes else "changes no setting"
    return Policy(settings, f"This run obeyed the base commit's `{SETTINGS_FILE}`. Once merged, this edit {what}.")


def own_folder(setting: str, given: str | Path, repository: Repository) -> Path:
    """A folder to write in. What a change has committed there could forge stored trials."""
    folder, remedy = Path.cwd() / given, f"Remove it, or choose another `{setting}`."
    if any(place.is_symlink() for place in [folder, *folder.parents] if place.is_relative_to(repository.root)):
        raise UsageError(f"`{setting}`: {given} goes through a symlink in the checkout. {remedy}")
    folder = folder.resolve()
    if folder.is_relative_to(repository.root) and repository.find("HEAD"):
        inside = folder.relative_to(repository.root).parts
        for path in repository.entries("HEAD"):
            if tuple(path.split("/")[: len(inside)]) == inside:
                raise UsageError(f"`{setting}`: {path} is committed in {given}. {remedy}")
    return folder
