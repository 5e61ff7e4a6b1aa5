"""Which commit an event is about, what to compare it with, and whose settings to obey."""

from dataclasses import dataclass, field, replace

from aces_ci.errors import CannotEvaluate
from aces_ci.github.api import GitHubError
from aces_ci.github.board import Board
from aces_ci.github.event import Pull, Trigger
from aces_ci.skills.git import Repository

NO_BASE = "The base commit could not be found, so every skill was examined."


@dataclass(frozen=True)
class Commits:
    head: str
    base: str | None
    """None for every skill."""
    trusted: str
    """Its `.aces.yml` is obeyed."""
    notes: list[str] = field(default_factory=list)


def commits_of(trigger: Trigger, repository: Repository) -> Commits:
    if trigger.pull:
        return _of_pull(trigger.pull, repository)
    head = repository.commit(trigger.sha)
    if trigger.kind == "merge_group":
        base = trigger.payload["merge_group"]["base_sha"]
        return Commits(head, base, base)
    if trigger.kind == "push" and not trigger.tag:
        return _of_push(trigger, head, repository)
    if trigger.kind == "manual" and trigger.merges_into:
        # This is how a maintainer runs a fork's commit, so it gets a pull request's distrust.
        if not (tip := repository.fetch_branch(trigger.merges_into)):
            raise CannotEvaluate(f"Could not fetch `{trigger.merges_into}`. Give the token `contents: read`.")
        base = repository.merge_base(tip, head)
        return Commits(head, None if base == head else base, tip, [] if base else [NO_BASE])
    return Commits(head, None, head)


def _of_pull(pull: Pull, repository: Repository) -> Commits:
    checked_out = repository.find("HEAD")
    # The payload's base can be older than the test merge, which would blame the base branch's changes on the PR.
    if checked_out and (parents := repository.parents(checked_out))[1:] == [pull.head]:
        return Commits(checked_out, parents[0], parents[0])
    base = repository.merge_base(pull.base, pull.head)
    return Commits(pull.head, base, pull.base, [] if base else [NO_BASE])


def _of_push(trigger: Trigger, head: str, repository: Repository) -> Commits:
    before = repository.find(trigger.before) if trigger.before else None
    # A new branch, or one whose old tip is gone, is compared with the branch that it will merge into.
    other = before or (trigger.merges_into and repository.fetch_branch(trigger.merges_into))
    base = repository.merge_base(other, head) if other else None
    if before and base == head:  # a branch that was wound back has changed, though it has no new commit
        base = before
    return Commits(head, base, head, [] if base else [NO_BASE])


def since_last_release(commits: Commits, repository: Repository, globs: list[str], board: Board) -> Commits:
    tag = repository.previous_tag(commits.head, globs)
    if not tag:
        return replace(commits, notes=["There is no earlier release tag, so every skill was examined."])
    try:
        passed = all(run["conclusion"] == "success" for run in board.checks(tag.commit)[-1:])
    except GitHubError:
        passed = False
    if not passed:  # or else tagging again would leave the failed skill out
        return replace(commits, notes=[f"`{tag.name}` is not known to have passed, so every skill was examined."])
    return replace(commits, base=tag.commit, notes=[f"These are the skills that changed since `{tag.name}`."])
