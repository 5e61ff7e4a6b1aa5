"""Reads who applied a label to a pull request, and when."""

from datetime import datetime
from functools import cached_property

from github.IssueEvent import IssueEvent

from aces_ci.gate import waivers
from aces_ci.github.api import Forbidden, GitHub, GitHubError
from aces_ci.github.event import Pull, Trigger
from aces_ci.results.ledger import Ledger
from aces_ci.results.past import Labelling, WaiverClaim


class LabelReader:
    def __init__(self, github: GitHub, trigger: Trigger, pull: Pull) -> None:
        self._repository, self._trigger, self._pull = github.repository, trigger, pull

    def was_applied(self, label: str) -> bool:
        """Says whether the label has been on, where the ledger cannot tell."""
        if self._pull.has(label) or self._trigger.did("unlabeled", label):
            return True
        # A fork's runs cannot record that they were refused, so the label's own history stands in.
        return self._trigger.is_from_a_fork and bool(self._last_labelling(label))

    def waiver_claim(self, label: str, ledger: Ledger) -> WaiverClaim | None:
        """Gathers the evidence for a waiver, asking GitHub only for what can still matter."""
        labelling = self._last_labelling(label) if self._pull.has(label) else None
        if not labelling:
            return None
        if waivers.is_recorded(labelling, ledger):
            return WaiverClaim(labelling)
        try:
            permission = self._repository.get_collaborator_permission(labelling.login)
        except GitHubError as error:
            return WaiverClaim(labelling, permission_error=str(error))
        if self._trigger.did("labeled", label) and self._trigger.head == self._pull.head.sha:
            return WaiverClaim(labelling, permission, started_this_run=True)
        if not waivers.may_waive(permission):
            return WaiverClaim(labelling, permission)
        return WaiverClaim(labelling, permission, runs_at_head=self._runs_at_head())

    def _last_labelling(self, label: str) -> Labelling | None:
        labelled = [event for event in self._events if event.event == "labeled"]
        applied = [event for event in labelled if event.label and event.label.name.lower() == label.lower()]
        if not applied:
            return None
        last = max(applied, key=lambda event: event.id)
        forced = any(event.event == "head_ref_force_pushed" and event.id > last.id for event in self._events)
        return Labelling(last.id, last.actor.login if last.actor else "ghost", last.created_at, forced)

    @cached_property
    def _events(self) -> list[IssueEvent]:
        try:
            return list(self._repository.get_issue(self._pull.number).get_events())
        except Forbidden:
            return []

    def _runs_at_head(self) -> tuple[datetime, ...]:
        """Lists when workflows started at the head, on this pull request's branch and since it was opened."""
        head, opened_at = self._pull.head, self._pull.created_at
        if not head.repo or not opened_at:
            return ()
        try:
            runs = list(self._repository.get_workflow_runs(head_sha=head.sha))
        except Forbidden:
            return ()
        of_the_source = [run for run in runs if run.head_repository and run.head_repository.id == head.repo.id]
        starts = [run.created_at for run in of_the_source if run.head_branch == head.ref]
        return tuple(started for started in starts if started >= opened_at)
