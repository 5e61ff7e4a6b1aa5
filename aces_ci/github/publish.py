"""Telling GitHub and the runner the verdict. Failing to post never changes it."""

import json
from collections import Counter
from pathlib import Path

from aces_ci.github import runner
from aces_ci.github.api import Forbidden, GitHubError
from aces_ci.github.board import Board, annotated
from aces_ci.github.history import History
from aces_ci.github.ledger import Ledger
from aces_ci.report import folder, wording
from aces_ci.results.report import Report

# The runner shows ten annotations of each level, and the verdict and a warning need room.
MOST_LOG_ANNOTATIONS = 8


def post(board: Board, report: Report, history: History | None, *, worth_a_comment: bool) -> None:
    """`history` is None for a run that stopped before it knew its skills."""
    trigger = board.trigger
    entries = history.new_entries(report) if history else []
    ledger = Ledger(entries=entries, commit=trigger.head, run=trigger.run_id)
    ledger = ledger.merged(history.ledger) if history else ledger
    fork = bool(trigger.pull and trigger.pull.fork)
    try:
        board.post_check(report, ledger)
    except GitHubError as error:
        _annotate_in_the_log(report)
        if fork and isinstance(error, Forbidden):
            runner.annotate("notice", "A fork's token cannot post a check run or a comment. See this run's summary.")
            return
        _warn("check run", error, "checks: write")
    if not trigger.pull:
        return
    try:
        number = trigger.pull.number
        # A live run is long enough for the head to have moved since it was read.
        outdated = history.outdated if history and not entries else board.pull(number).head != trigger.head
        create = worth_a_comment and (bool(entries) or not outdated)
        board.post_comment(number, report, ledger, create=create, outdated=outdated)
    except GitHubError as error:
        _warn("comment", error, "pull-requests: write")


def hand_over(board: Board, report: Report, output: Path | None) -> None:
    """What later steps and the run's own page get."""
    runner.add_summary(board.render(report, folder.STEP_SUMMARY_BYTES))
    if output:
        folder.write_outputs(report, output)
    skills = [
        {
            "path": skill.path,
            "verdict": skill.verdict,
            "blocks": skill.blocks,
            "lift": min((lift.mean for lift in map(wording.gate_lift, skill.live) if lift), default=None),
        }
        for skill in report.skills
    ]
    runner.set_outputs({"verdict": report.verdict, "blocks": json.dumps(report.blocks), "skills": json.dumps(skills)})


def _annotate_in_the_log(report: Report) -> None:
    shown: Counter[str] = Counter()
    for finding in annotated(report):
        level = finding.severity.replace("note", "notice")
        shown[level] += 1
        if shown[level] <= MOST_LOG_ANNOTATIONS:
            message = f"{finding.message} {finding.fix}"
            runner.annotate(level, message, file=finding.file, line=finding.line, title=finding.rule)


def _warn(what: str, error: GitHubError, permission: str) -> None:
    remedy = f" The job needs `{permission}`." if isinstance(error, Forbidden) else ""
    runner.annotate("warning", f"The {what} was not fully posted ({error}).{remedy} The verdict stands.")
