"""What earlier runs and the pull request's labels mean for this run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from aces_ci.github import waiver
from aces_ci.github.api import Forbidden, GitHubError
from aces_ci.github.board import Board
from aces_ci.github.event import Pull
from aces_ci.github.ledger import Entry, Ledger
from aces_ci.results.history import Recalled, SkillIdentity
from aces_ci.results.report import Attempt, Report
from aces_ci.settings import Settings
from aces_ci.skills.selection import Selection

FORK_COMMITS_READ = 30
UNDER_WAY = "### ⏳ A live run has started\n\nIts result will replace this. If it was cancelled, run it again.\n"
FROM_A_BRANCH = "A maintainer can review this commit, push it to a branch here and run the workflow on that branch"


class History:
    def __init__(self, board: Board, settings: Settings, selection: Selection) -> None:
        self._board, self._github, self._trigger, self._settings = board, board.github, board.trigger, settings
        self._paths = {selected.skill.path for selected in selection.skills if selected.status != "removed"}
        self.pull = board.trigger.pull
        """As it is now. For a merge group or a push, the one that the commit came from."""
        self.ledger = Ledger()
        self.unreadable: str | None = None
        """Why the ledger or the labels could not be read. Nothing may then pass, or be paid for."""
        self.records_the_start = True
        self._notes: list[str] = []
        self._waiver: waiver.Labelling | None = None
        self._waiver_is_new = self._once_asked = False
        try:
            self._read()
        except GitHubError as error:
            self._waiver = None
            self.unreadable = f"Earlier verdicts could not be read ({error}). Run this job again."

    def _read(self) -> None:
        trigger, commit = self._trigger, self._trigger.head
        comment = None
        with suppress(Forbidden):  # a token that cannot read comments never wrote one
            if number := self._pull_number():
                self.pull = self._board.pull(number)
                comment = self._board.comment(number)
        if self.pull and not trigger.pull:
            commit = self.pull.head
        elif self.pull and not (comment or self.pull.fork) and trigger.first_attempt:
            commit = trigger.before or commit  # a commit that was just pushed has no check runs yet
        self.ledger = self._board.ledger_on(commit).merged(comment.ledger if comment else Ledger())
        if self.pull and self.pull.fork and self._paths:
            # A fork has no comment to carry its ledger from one commit to the next.
            commits = [each["sha"] for each in self._github.every(f"pulls/{self.pull.number}/commits")]
            for earlier in {*commits[-FORK_COMMITS_READ:], trigger.before or commit} - {commit}:
                self.ledger = self.ledger.merged(self._board.ledger_on(earlier))
        if self.pull and self._paths and not self.outdated:
            with suppress(Forbidden):
                self._read_labels(self.pull)

    def _pull_number(self) -> int | None:
        if self._trigger.kind == "push" and self._paths:
            pulls = self._github.every(f"commits/{self._trigger.sha}/pulls")
            exact = [pull for pull in pulls if self._trigger.sha in (pull["merge_commit_sha"], pull["head"]["sha"])]
            return int(exact[0]["number"]) if exact else None
        return self.pull.number if self.pull else self._trigger.queued_pull

    def _read_labels(self, pull: Pull) -> None:
        # A fork's runs cannot record that they were refused, so the label's own history stands in.
        if pull.fork and self._trigger.pull and not pull.has(self._settings.live_label):
            self._once_asked = bool(waiver.last_labelling(self._events, self._settings.live_label))
        label = self._settings.waive_label
        if not pull.has(label) or not (labelling := waiver.last_labelling(self._events, label)):
            return
        if any(entry.labelling == labelling.id for entry in self.ledger.entries):
            self._waiver = labelling
        elif why := waiver.why_ignored(self._github, labelling.login):
            self._notes.append(f"`{label}` is ignored: {why}.")
        elif waiver.was_head_when_labelled(self._github, self._trigger, pull, labelling, label):
            self._waiver, self._waiver_is_new = labelling, True
        else:
            self._note_lapse()

    @cached_property
    def _events(self) -> list[dict[str, Any]]:
        return self._github.every(f"issues/{self.pull.number}/events") if self.pull else []

    def _note_lapse(self) -> None:
        note = f"`{self._settings.waive_label}` was applied to earlier content. Remove it and apply it again to renew."
        self._notes += [note] * (note not in self._notes)

    @property
    def outdated(self) -> bool:
        return bool(self._trigger.pull and self.pull and self.pull.head != self._trigger.head)

    @property
    def asked(self) -> bool:
        if self._trigger.pull and self.pull:
            return self.pull.has(self._settings.live_label) or self._withdrawn
        return self._trigger.kind in ("release", "schedule", "manual")

    @property
    def _withdrawn(self) -> bool:
        """A run that never started records nothing, and taking its label off must not clear it."""
        label = self._settings.live_label
        removed = self._once_asked or self._trigger.did("unlabeled", label)
        return removed and self.pull is not None and not self.pull.has(label)

    @property
    def refusal(self) -> str | None:
        """Why no live run can happen here, with the remedy."""
        if self.unreadable:
            return self.unreadable
        if self._trigger.event == "pull_request_target":
            return (
                "Live runs are refused under `pull_request_target`, which would run a pull request's code beside "
                f"the repository's secrets. Use the `pull_request` event. For a fork: {FROM_A_BRANCH.lower()}."
            )
        if self.pull and self.pull.fork:
            return f"A fork gets no secrets, so it cannot run live. {FROM_A_BRANCH}, then run this job again."
        if self.outdated:
            return "The pull request has a newer commit, so this one is not run live. See the latest run."
        if self._withdrawn:
            return (
                f"`{self._settings.live_label}` was removed before a live run gave a verdict. "
                f"Apply it again, or have a maintainer apply `{self._settings.waive_label}`."
            )
        return None

    @property
    def _borrows_verdicts(self) -> bool:
        """These runs can never measure, so they take a verdict on the same content from any setup."""
        return self._trigger.kind in ("merge_group", "push") or bool(self.pull and self.pull.fork)

    def record_start(self, skills: Sequence[SkillIdentity]) -> None:
        trigger = self._trigger
        if self.records_the_start and trigger.pull and skills:
            entries = [Entry.of_start(skill, trigger.head) for skill in skills]
            ledger = Ledger(entries=entries, commit=trigger.head, run=trigger.run_id).merged(self.ledger)
            with suppress(GitHubError):
                self._board.post_comment(trigger.pull.number, UNDER_WAY, ledger, create=True, outdated=True)

    def recall(self, skill: SkillIdentity) -> Recalled:
        """Gives the skill its earlier attempts, and the verdict and waiver that are recorded for its content."""
        live, waived_by = [], None
        entries = [
            entry
            for entry in self.ledger.entries
            if entry.path in (skill.path, skill.moved_from)
            or (entry.digest == skill.digest and entry.path not in self._paths)
        ]
        if not entries and skill.status == "added":
            # A new skill that failed must not come back clean under another name.
            last = {e.path: e for e in self.ledger.entries if e.verdict not in ("waived", "not_measured")}
            entries = [entry for entry in last.values() if entry.blocks and not Path(entry.path).exists()]
        attempts = [entry for entry in entries if not entry.labelling]
        same = [entry for entry in attempts if entry.digest == skill.digest]
        # Of two runs that overlapped, the first counts.
        found = next((entry for entry in same if entry.live and entry.setup == skill.setup), None)
        if not found and self._borrows_verdicts and same and same[-1].live:
            found = same[-1]
        if found:
            live = [result.model_copy(update={"recorded_at": found.commit}) for result in found.live]
        # The last attempt decides whether a skill stays red, so those at this very content go last.
        attempts.sort(key=lambda entry: entry.digest == skill.digest)
        earlier = [entry.attempt for entry in attempts if entry is not found]
        if self.ledger.overflowed and not attempts:
            earlier = [Attempt(digest=skill.digest, commit=self._trigger.head, verdict="error", blocks=True)]
        if self._waiver and skill.digest and not (found and not found.blocks):
            recorded = any(e.labelling == self._waiver.id and e.digest == skill.digest for e in entries)
            if self._waiver_is_new or recorded:
                waived_by = self._waiver.login
            else:
                self._note_lapse()
        return Recalled(tuple(live), tuple(earlier), waived_by)

    def concluded(self, report: Report) -> Report:
        """Adds what only GitHub knows. Without the ledger any skill might have failed before, so none passes."""
        notes = [*self._notes, *report.notes]
        unmeasured = any(skill.verdict == "scans_only" for skill in report.skills)
        if self._trigger.pull and not self.asked and not self.unreadable and unmeasured:
            notes.append(f"For a live run, apply the `{self._settings.live_label}` label.")
        return report.model_copy(update={"notes": notes})

    def new_entries(self, report: Report) -> list[Entry]:
        """The verdicts and waivers of this run."""
        entries = []
        for skill in [] if self.unreadable or self.outdated else report.skills:
            if skill.waived_by and self._waiver and self._waiver_is_new:
                entries.append(Entry.of_waiver(skill, self._trigger.head, self._waiver.id))
            elif any(result.recorded_at is None for result in skill.live):
                entries.append(Entry.of(skill, self._trigger.head))
        return entries
