"""What started this run, from the runner's variables and the event's payload."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from aces_ci.errors import UsageError

Kind = Literal["pull_request", "merge_group", "push", "release", "deleted", "schedule", "manual"]

KINDS: dict[str, Kind] = {
    "pull_request": "pull_request",
    "pull_request_target": "pull_request",
    "merge_group": "merge_group",
    "push": "push",
    "release": "release",
    "schedule": "schedule",
    "workflow_dispatch": "manual",
    "repository_dispatch": "manual",
}


@dataclass(frozen=True)
class Pull:
    number: int
    head: str
    base: str
    labels: frozenset[str]
    """In lower case, as GitHub does not tell `Bug` from `bug`."""
    branch: str
    repository_id: int | None
    """Of the head. None once a fork is deleted."""
    fork: bool
    created_at: str

    @classmethod
    def parse(cls, pull: dict[str, Any]) -> "Pull":
        head, base = pull["head"], pull["base"]
        source = head.get("repo") or {}
        return cls(
            number=pull["number"],
            head=head["sha"],
            base=base["sha"],
            labels=frozenset(label["name"].lower() for label in pull.get("labels", [])),
            branch=head.get("ref", ""),
            repository_id=source.get("id"),
            fork="repo" in head and source.get("full_name") != os.environ["GITHUB_REPOSITORY"],
            created_at=pull.get("created_at", ""),
        )

    def has(self, label: str) -> bool:
        return label.lower() in self.labels


@dataclass(frozen=True)
class Trigger:
    event: str
    kind: Kind
    payload: dict[str, Any]
    pull: Pull | None
    """As it was when the event fired. A re-run keeps that."""
    repository: str
    sha: str
    ref: str
    job: str
    run_id: int
    first_attempt: bool
    server_url: str
    api_url: str

    @classmethod
    def read(cls) -> "Trigger":
        env = os.environ
        try:
            event, ref = env["GITHUB_EVENT_NAME"], env.get("GITHUB_REF", "")
            if event not in KINDS:
                raise UsageError(
                    f"The `{event}` event does not say which commit to judge. Use one of: {', '.join(KINDS)}."
                )
            payload = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
            kind = "deleted" if event == "push" and payload.get("deleted") else KINDS[event]
            return cls(
                event=event,
                kind=kind,
                payload=payload,
                pull=Pull.parse(payload["pull_request"]) if kind == "pull_request" else None,
                repository=env["GITHUB_REPOSITORY"],
                sha=env["GITHUB_SHA"],
                ref=ref,
                job=env.get("GITHUB_JOB", ""),
                run_id=int(env.get("GITHUB_RUN_ID") or 0),
                first_attempt=env.get("GITHUB_RUN_ATTEMPT", "1") == "1",
                server_url=env.get("GITHUB_SERVER_URL", "https://github.com"),
                api_url=env.get("GITHUB_API_URL", "https://api.github.com"),
            )
        except (KeyError, ValueError) as error:
            raise UsageError(
                f"This is not a GitHub Actions event ({type(error).__name__}: {error}). "
                "Outside a workflow, run `aces-ci check`."
            ) from None

    @property
    def head(self) -> str:
        """The commit that checks belong on. For a pull request `sha` is only GitHub's test merge."""
        return self.pull.head if self.pull else self.sha

    @property
    def before(self) -> str | None:
        """What a push replaced. A new ref has zeros there."""
        before: str = self.payload.get("before") or ""
        return before if before.strip("0") else None

    @property
    def tag(self) -> str | None:
        return self.ref.removeprefix("refs/tags/") if self.ref.startswith("refs/tags/") else None

    @property
    def merges_into(self) -> str | None:
        """The default branch, for a run on any other branch."""
        name: str | None = self.payload.get("repository", {}).get("default_branch")
        return None if self.tag or self.ref == f"refs/heads/{name}" else name

    @property
    def queued_pull(self) -> int | None:
        """A merge group names its pull request only in its branch: `gh-readonly-queue/BASE/pr-NUMBER-SHA`."""
        found = re.search(r"/pr-(\d+)-[0-9a-f]+$", self.payload.get("merge_group", {}).get("head_ref", ""))
        return int(found[1]) if found else None

    @property
    def run_url(self) -> str:
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run_id}"

    def did(self, action: Literal["labeled", "unlabeled"], label: str) -> bool:
        named: str = self.payload.get("label", {}).get("name", "")
        return self.payload.get("action") == action and named.lower() == label.lower()
