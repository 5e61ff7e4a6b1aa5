"""Who applied the waiver label, and whether they saw this content when they did."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from aces_ci.github.api import Forbidden, GitHub, GitHubError
from aces_ci.github.event import Pull, Trigger


@dataclass(frozen=True)
class Labelling:
    id: int
    login: str
    at: str
    force_pushed_since: bool


def last_labelling(events: list[dict[str, Any]], label: str) -> Labelling | None:
    """From a pull request's issue events."""
    applied = [e for e in events if e["event"] == "labeled" and e["label"]["name"].lower() == label.lower()]
    if not applied:
        return None
    last = max(applied, key=lambda event: event["id"])
    forced = any(event["event"] == "head_ref_force_pushed" and event["id"] > last["id"] for event in events)
    return Labelling(last["id"], (last.get("actor") or {}).get("login", "ghost"), last["created_at"], forced)


def why_ignored(github: GitHub, login: str) -> str | None:
    """The triage role can apply labels too, and GitHub reports it as `read`."""
    try:
        permission = github.get(f"collaborators/{quote(login)}/permission")["permission"]
    except GitHubError as error:
        return f"the access of `{login}`, who applied it, could not be confirmed ({error})"
    return None if permission in ("admin", "write") else f"`{login}`, who applied it, has no write access"


def was_head_when_labelled(github: GitHub, trigger: Trigger, pull: Pull, labelling: Labelling, label: str) -> bool:
    if trigger.did("labeled", label) and trigger.head == pull.head:
        return True
    # The run that the label started has left no record: a fork's cannot, and a queued one can be dropped.
    # Commit dates can be forged, so the proof is a run of this branch at this commit from before the label.
    try:
        runs = github.every("actions/runs", "workflow_runs", head_sha=pull.head)
    except Forbidden:
        return False
    return not labelling.force_pushed_since and any(
        (run["head_branch"], (run["head_repository"] or {}).get("id")) == (pull.branch, pull.repository_id)
        and pull.created_at <= run["created_at"] < labelling.at
        for run in runs
    )
