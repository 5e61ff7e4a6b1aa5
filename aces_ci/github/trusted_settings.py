"""The settings of a run: the workflow's inputs over a trusted commit's `.aces.yml`."""

from pathlib import Path

from aces_ci.github import runner
from aces_ci.github.commits import Commits
from aces_ci.settings import SETTINGS_FILES
from aces_ci.skills.git import LINK, Entries, Repository
from aces_ci.skills.policy import Policy, own_folder, policy_of, settings_files


def load_policy(given: dict[str, str], commits: Commits, repository: Repository) -> Policy:
    # `.aces.yml` cannot move these, since the workflow's other steps must know where they are.
    folders = {"output": "report", "cache-dir": "cache"}
    inputs = given | {name: place(name, given.get(name), usual, repository) for name, usual in folders.items()}
    # A branch that is merely behind proposes nothing.
    edited = _entries(repository, commits.base or commits.trusted) != _entries(repository, commits.head)
    proposed = settings_files(repository, commits.head if edited else commits.trusted)
    # A symlink is refused, so it counts as a broken file that this change may repair.
    links = {name: b"a symlink" for name, entry in _entries(repository, commits.trusted).items() if entry.mode == LINK}
    trusted = settings_files(repository, commits.trusted) | links
    return policy_of(inputs, trusted, proposed, repository.root)


def _entries(repository: Repository, commit: str) -> Entries:
    entries = repository.entries(commit)
    return {name: entries[name] for name in SETTINGS_FILES if name in entries}


def place(name: str, given: str | None, usual: str, repository: Repository) -> Path:
    """Gives the folder that an input names. The default is outside the checkout, where no change can commit files."""
    return own_folder(name, given, repository) if given else runner.temporary_folder() / "aces-ci" / usual
