"""The two things that the action posts, and reads its ledger back from: a comment and check runs."""

import json
from dataclasses import dataclass
from typing import Any

from aces_ci.github.api import Forbidden, GitHub, GitHubError
from aces_ci.github.event import Pull, Trigger
from aces_ci.github.ledger import Ledger, marker
from aces_ci.record import digest
from aces_ci.redaction import redact
from aces_ci.report import escape, markdown
from aces_ci.results.report import SEVERITIES, Finding, Report

MOST_BYTES = 60_000
LEAST_TEXT_BYTES = 20_000
ANNOTATIONS_A_REQUEST = 50
MOST_ANNOTATIONS = 250
LEVELS = {"error": "failure", "warning": "warning", "note": "notice"}


@dataclass(frozen=True)
class Comment:
    id: int
    ledger: Ledger
    text: str


class Board:
    """One job's posts. Other jobs, and the other legs of a matrix, have their own."""

    def __init__(self, github: GitHub, trigger: Trigger, instance: str) -> None:
        self.github, self.trigger, self._leg = github, trigger, _leg(instance)
        self._name = "aces-ci report" + (f" ({escape.clip(redact(self._leg), 80)})" if self._leg else "")

    @property
    def _key(self) -> str:
        # A release measures afresh, once for each commit. A schedule does so every time, but not when it is re-run.
        scope = {"release": "release", "schedule": self.trigger.run_id}.get(self.trigger.kind)
        return digest(self.trigger.job, self._leg, scope)[:12]

    def pull(self, number: int) -> Pull:
        return Pull.parse(self.github.get(f"pulls/{number}"))

    def comment(self, number: int) -> Comment | None:
        for comment in self.github.every(f"issues/{number}/comments"):
            body, author = comment.get("body") or "", comment.get("user") or {}
            if body.startswith(marker(self._key)) and self.github.is_self(author.get("login", "")):
                try:
                    return Comment(comment["id"], Ledger.read(self._key, body), body.partition("\n\n")[2])
                except ValueError:
                    raise GitHubError("the first line of the aces-ci comment is damaged; delete the comment") from None
        return None

    def checks(self, commit: str) -> list[dict[str, Any]]:
        """Our check runs on the commit, oldest first. Nobody but their app can edit them."""
        try:
            runs = self.github.every(f"commits/{commit}/check-runs", "check_runs", check_name=self._name, filter="all")
        except Forbidden:  # a token that cannot read them never wrote any
            return []
        ours = [run for run in runs if run.get("external_id") == self._key and run.get("app")]
        return sorted((run for run in ours if self.github.is_self(f"{run['app']['slug']}[bot]")), key=lambda r: r["id"])

    def ledger_on(self, commit: str) -> Ledger:
        ledger = Ledger()
        for run in self.checks(commit):
            try:
                ledger = Ledger.read(self._key, run["output"].get("text") or "").merged(ledger)
            except ValueError:
                raise GitHubError(f"the ledger in check run {run['id']} is damaged; push a new commit") from None
        return ledger

    def render(self, report: Report, limit_bytes: int) -> str:
        blob_url = f"{self.trigger.server_url}/{self.trigger.repository}/blob/{self.trigger.head}"
        return markdown.render(report, limit_bytes=limit_bytes, blob_url=blob_url, run_url=self.trigger.run_url)

    def post_check(self, report: Report, ledger: Ledger) -> None:
        """Created already completed, so that none is ever left in progress."""
        annotations = [_annotation(finding) for finding in annotated(report)]
        first, *rest = [
            annotations[start : start + ANNOTATIONS_A_REQUEST]
            for start in range(0, len(annotations) or 1, ANNOTATIONS_A_REQUEST)
        ]
        output = {
            "title": escape.clip(markdown.headline(report), 255),
            "summary": self.render(report, MOST_BYTES),
            "text": ledger.line(self._key, MOST_BYTES),
        }
        run = {
            "name": self._name,
            "head_sha": self.trigger.head,
            "external_id": self._key,
            "details_url": self.trigger.run_url,
            "status": "completed",
            "conclusion": "failure" if report.blocks else "success",
            "output": output | {"annotations": first},
        }
        created = self.github.retrying(lambda: self.github.once("POST", "check-runs", run))
        for batch in rest:  # sent once each: a repeat would add its annotations again
            self.github.once("PATCH", f"check-runs/{created['id']}", {"output": output | {"annotations": batch}})

    def post_comment(self, number: int, said: Report | str, ledger: Ledger, *, create: bool, outdated: bool) -> None:
        """An outdated run adds its verdicts to the comment's ledger, and leaves the text alone."""

        # Each try looks first, since a POST that was answered with a 502 may have landed.
        def look_and_write() -> None:
            comment = self.comment(number)
            if comment and (outdated or _supersedes(comment.ledger, ledger)):
                both = comment.ledger.merged(ledger)
                if both.entries == comment.ledger.entries:
                    return
                body = f"{both.line(self._key, MOST_BYTES - LEAST_TEXT_BYTES)}\n\n{comment.text}"
                if len(body.encode()) > MOST_BYTES:  # a later run writes the text again, but not the ledger
                    body = body.encode()[:MOST_BYTES].rpartition(b"\n")[0].decode()
            else:
                both = ledger.merged(comment.ledger) if comment else ledger
                line = both.line(self._key, MOST_BYTES - LEAST_TEXT_BYTES)
                text = said if isinstance(said, str) else self.render(said, MOST_BYTES - len(line) - 2)
                body = f"{line}\n\n{text}"
            if comment:
                self.github.once("PATCH", f"issues/comments/{comment.id}", {"body": body})
            elif create:
                self.github.once("POST", f"issues/{number}/comments", {"body": body})

        self.github.retrying(look_and_write)


def annotated(report: Report) -> list[Finding]:
    """What the change brought in, worst first."""
    findings = [found for skill in report.skills for found in skill.findings if found.new and not found.suppressed]
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))[:MOST_ANNOTATIONS]


def _annotation(finding: Finding) -> dict[str, Any]:
    return {
        "path": finding.file,
        "start_line": finding.line,
        "end_line": finding.line,
        "annotation_level": LEVELS[finding.severity],
        "title": finding.rule,
        "message": f"{escape.one_line(finding.message)}\n{escape.one_line(finding.fix)}".strip(),
    }


def _supersedes(posted: Ledger, ours: Ledger) -> bool:
    """A later run is about another commit, or has results that came in while this one ran."""
    newest = [max((entry.at for entry in ledger.entries), default=0) for ledger in (posted, ours)]
    return posted.run > ours.run and (posted.commit != ours.commit or newest[0] > newest[1])


def _leg(instance: str) -> str:
    """The input's default is the matrix as JSON, which is `null` in a job without one. Shards are one leg."""
    try:
        matrix = json.loads(instance) or {}
    except ValueError:
        return instance
    if not isinstance(matrix, dict):
        return instance
    return ", ".join(str(matrix[name]) for name in sorted(matrix) if name != "shard")
