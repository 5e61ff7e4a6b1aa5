"""The settings of a run: the workflow's inputs over a trusted commit's `.aces.yml`."""

from pathlib import Path

from aces_ci.github import runner
from aces_ci.github.commits import Commits
from aces_ci.settings import SETTINGS_FILE
from aces_ci.skills.git import LINK, Repository
from aces_ci.skills.policy import Policy, own_folder, policy_between


def load_policy(given: dict[str, str], commits: Commits, repository: Repository) -> Policy:
    # `.aces.yml` cannot move these, since the workflow's other steps must know where they are.
    folders = {"output": "report", "cache-dir": "cache"}
    inputs = given | {name: place(name, given.get(name), usual, repository) for name, usual in folders.items()}
    # A branch that is merely behind proposes nothing.
    before, after = (repository.entries(c).get(SETTINGS_FILE) for c in (commits.base or commits.trusted, commits.head))
    proposed = repository.read(commits.trusted if before == after else commits.head, SETTINGS_FILE)
    entry = repository.entries(commits.trusted).get(SETTINGS_FILE)
    # A symlink is refused, so it counts as a broken file that this change may repair.
    trusted = b"a symlink" if entry and entry.mode == LINK else repository.read(commits.trusted, SETTINGS_FILE)
    return policy_between(inputs, trusted, proposed)


def place(name: str, given: str | None, usual: str, repository: Repository) -> Path:
    """The folder that an input names. By default it lies outside the checkout, where no change can commit files."""
    return own_folder(name, given, repository) if given else runner.temporary_folder() / "aces-ci" / usual
