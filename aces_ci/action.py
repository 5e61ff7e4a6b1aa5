"""The GitHub Action: from an event to a verdict, a comment and a check."""

import asyncio
import os
import signal
import traceback
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from aces_ci import pipeline
from aces_ci.errors import EXIT_CANNOT_EVALUATE, EXIT_OK, AcesError
from aces_ci.github import publish, reviews, runner
from aces_ci.github.api import GitHub
from aces_ci.github.board import Board
from aces_ci.github.commits import Commits, commits_of, since_last_release
from aces_ci.github.event import Trigger
from aces_ci.github.history import History
from aces_ci.github.policy import load_policy
from aces_ci.redaction import conceal, redact, redacted
from aces_ci.report import markdown, terminal
from aces_ci.report.progress import progress
from aces_ci.results.report import Report
from aces_ci.skills.changes import select_changes
from aces_ci.skills.git import Repository
from aces_ci.skills.policy import Policy

EXIT_CANCELLED = 130


def main() -> int:
    # The runner sends SIGINT, then SIGTERM, which process 1 would ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        runner.become_runner_user()
        runner.set_outputs({"verdict": "error", "blocks": "true", "skills": "[]"})  # until there is a verdict
        return check(Trigger.read(), runner.inputs())
    except KeyboardInterrupt:
        runner.annotate("error", "Cancelled. Finished trials are stored, and the next run resumes from them.")
        return EXIT_CANCELLED
    except (AcesError, OSError) as error:
        runner.annotate("error", str(error))
        return getattr(error, "exit_code", EXIT_CANNOT_EVALUATE)
    except Exception:
        runner.log(traceback.format_exc())
        runner.annotate("error", "This is a bug in aces-ci; please report it.")
        return EXIT_CANNOT_EVALUATE


def check(trigger: Trigger, inputs: dict[str, str]) -> int:
    if trigger.kind == "deleted":
        runner.log("The ref was deleted, so there is nothing to check.")
        runner.set_outputs({"verdict": "pass", "blocks": "false"})
        return EXIT_OK
    token = conceal(inputs.pop("github-token", "")) or None
    board = Board(GitHub(trigger.api_url, trigger.repository, token), trigger, inputs.pop("instance", ""))
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
    try:
        with runner.commands_stopped(), Repository(workspace, token, trigger.server_url) as repository:
            os.chdir(repository.root)
            commits = commits_of(trigger, repository)
            policy = load_policy(inputs, commits, repository)
            globs = policy.settings.release_tags
            if trigger.kind == "release" or (trigger.tag and any(fnmatchcase(trigger.tag, glob) for glob in globs)):
                board.trigger = replace(trigger, kind="release")
                commits = since_last_release(commits, repository, globs, board)
            report, history = _examine(repository, commits, policy, board)
    except (AcesError, OSError) as error:
        # An earlier green comment must not be left standing.
        stopped = Report(verdict="error", notes=[redact(str(error))], commit=trigger.head)
        publish.post(board, stopped, None, worth_a_comment=True)
        publish.hand_over(board, stopped, None)
        raise
    runner.log(terminal.render(report))
    # GitHub comes first, so that a full disk cannot cost the ledger a verdict that was paid for.
    publish.post(board, report, history, worth_a_comment=bool(report.skills or policy.preview))
    publish.hand_over(board, report, policy.settings.output)
    if report.blocks:
        runner.annotate("error", markdown.headline(report))
    return report.exit_code


def _examine(repository: Repository, commits: Commits, policy: Policy, board: Board) -> tuple[Report, History]:
    settings, trigger = policy.settings, board.trigger
    if trigger.kind == "push":  # it has no label with which to ask for a live run
        settings = settings.with_flags(require_live=False)
    selection = select_changes(repository, commits.base, commits.head, settings)
    history = History(board, settings, selection)
    live = pipeline.Live(
        asked=history.asked,
        refusal=history.refusal or policy.refusal,
        release=trigger.kind == "release",
        fresh=trigger.kind in ("release", "schedule"),
    )
    with progress(settings) as listener, reviews.lent(history.ledger, settings.cache_dir):
        report = asyncio.run(pipeline.examine(selection, settings, live=live, recall=history.recall, on_event=listener))
    notes = [*filter(None, [policy.preview]), *commits.notes, *report.notes]
    return redacted(history.concluded(report.model_copy(update={"notes": notes, "commit": trigger.head}))), history
