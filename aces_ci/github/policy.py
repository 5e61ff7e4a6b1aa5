"""The settings of a run: the workflow's inputs over a trusted commit's `.aces.yml`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aces_ci.errors import UsageError
from aces_ci.github import runner
from aces_ci.github.commits import Commits
from aces_ci.settings import SETTINGS_FILE, Settings
from aces_ci.skills.git import Repository


@dataclass(frozen=True)
class Policy:
    settings: Settings
    preview: str | None = None
    """What the change does to `.aces.yml`, which this run does not obey."""
    refusal: str | None = None


def load_policy(given: dict[str, str], commits: Commits, repository: Repository) -> Policy:
    inputs: dict[str, Any] = dict(given)
    # `.aces.yml` cannot move these, since the workflow's other steps must know where they are.
    for name, default in (("output", "report"), ("cache-dir", "cache")):
        outside = runner.temporary_folder() / "aces-ci" / default
        inputs[name] = _own_folder(name, given[name], repository) if name in given else outside

    def load(commit: str) -> Settings:
        return Settings.load(inputs, repository.read(commit, SETTINGS_FILE))

    if commits.trusted == commits.head:
        return Policy(load(commits.head))
    before, after = (repository.entries(c).get(SETTINGS_FILE) for c in (commits.base or commits.trusted, commits.head))
    if before == after:
        return Policy(load(commits.trusted))
    Settings.load(inputs)  # so that a bad input is not blamed on the file
    try:
        proposed = load(commits.head)
    except UsageError as error:
        raise UsageError(f"This change would break every later run. {error}") from None
    try:
        settings = load(commits.trusted)
    except UsageError:
        # With the endpoint unknown, a key might go to the wrong provider, so no model is called.
        return Policy(
            Settings.load(inputs | {"rubric": False, "require-live": proposed.require_live}),
            f"The base commit's `{SETTINGS_FILE}` is broken and this change repairs it, so defaults were used.",
            f"No live run can start while the base commit's `{SETTINGS_FILE}` is broken. Merge the repair by itself.",
        )
    old, new = (each.model_dump(mode="json") for each in (settings, proposed))
    changes = [f"`{key}` from {json.dumps(old[key])} to {json.dumps(new[key])}" for key in old if old[key] != new[key]]
    what = f"changes {'; '.join(changes)}" if changes else "changes no setting"
    return Policy(settings, f"This run obeyed the base commit's `{SETTINGS_FILE}`. Once merged, this edit {what}.")


def _own_folder(name: str, given: str, repository: Repository) -> Path:
    """An input that names a folder to write in. What a change has committed there could forge stored trials."""
    folder = Path.cwd() / given
    if any(place.is_symlink() for place in [folder, *folder.parents] if place.is_relative_to(repository.root)):
        raise UsageError(f"`{name}`: {given} goes through a symlink in the checkout. Remove it, or drop the input.")
    folder = folder.resolve()
    if folder.is_relative_to(repository.root):
        inside = folder.relative_to(repository.root).parts
        for path in repository.entries("HEAD"):
            if tuple(path.split("/")[: len(inside)]) == inside:
                raise UsageError(f"`{name}`: {path} is committed in {given}. Remove it, or drop the input.")
    return folder
