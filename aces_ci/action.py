"""The GitHub Action: from an event to a verdict, a comment and a check."""

import asyncio
import json
import os
import traceback
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from aces_ci import pipeline
from aces_ci.errors import EXIT_CANNOT_EVALUATE, EXIT_INTERRUPTED, EXIT_OK, AcesError
from aces_ci.github import publish, reviews, runner
from aces_ci.github.api import GitHub
from aces_ci.github.board import Board
from aces_ci.github.commits import commits_of, since_last_release
from aces_ci.github.event import Trigger
from aces_ci.github.history import History
from aces_ci.github.policy import load_policy, place
from aces_ci.github.step import Step
from aces_ci.process import preload
from aces_ci.redaction import conceal, redact, redacted
from aces_ci.report import folder, markdown, terminal
from aces_ci.report.progress import progress
from aces_ci.results.report import Report
from aces_ci.settings import Settings
from aces_ci.skills.changes import select_changes
from aces_ci.skills.git import Repository
from aces_ci.skills.policy import Policy
from aces_ci.skills.selection import Selection
from aces_ci.trials.options import LiveRun
from aces_ci.trials.sharding import make_plan, shards_needed
from aces_ci.trials.target import targets_of

SHARDED_JOB = "aces-ci"


def main() -> int:
    try:
        runner.become_runner_user()
        runner.set_outputs({"verdict": "error", "blocks": "true", "skills": "[]", "shards": "[]"})  # until the end
        return _act(Trigger.read(), *Step.split(runner.inputs()))
    except KeyboardInterrupt:
        runner.annotate("error", "Cancelled. Finished trials are stored, and the next run resumes from them.")
        return EXIT_INTERRUPTED
    except (AcesError, OSError) as error:
        runner.annotate("error", str(error))
        return getattr(error, "exit_code", EXIT_CANNOT_EVALUATE)
    except Exception:
        runner.log(traceback.format_exc())
        runner.annotate("error", "This is a bug in aces-ci; please report it.")
        return EXIT_CANNOT_EVALUATE


def _act(trigger: Trigger, step: Step, inputs: dict[str, str]) -> int:
    if trigger.kind == "deleted":
        runner.log("The ref was deleted, so there is nothing to check.")
        runner.set_outputs({"verdict": "pass", "blocks": "false"})
        return EXIT_OK
    if step.command != "check":  # the jobs of a sharded run share one ledger
        trigger = replace(trigger, job=SHARDED_JOB)
    token = step.token and conceal(step.token)
    preload("github", folder.prepare_outputs)  # git is waited for first
    board = Board(GitHub(trigger.api_url, trigger.repository, token), trigger, step.instance)
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
    try:
        with runner.commands_stopped(), Repository(workspace, token, trigger.server_url) as repository:
            os.chdir(repository.root)
            selection, policy = _select(board, repository, inputs)
            settings = policy.settings
            history = History(board, settings, selection)
            kind = board.trigger.kind
            live = LiveRun(
                occasion="release" if kind == "release" else "schedule" if kind == "schedule" else "change",
                fresh=kind in ("release", "schedule"),
                refusal=history.refusal or policy.refusal,
            )
            if step.command == "plan":
                return _plan(step, selection, settings, live, history)
            if step.command == "merge":
                source = place("from", step.source, "shards", repository)
                live = replace(live, finished_shards=folder.read_shards([source]))
            history.records_the_start = step.gates
            options = pipeline.RunOptions(live if history.asked else None, shard=step.shard)
            with progress(settings) as on_event, reviews.lent(history.ledger, settings.cache_dir):
                checking = pipeline.check(selection, settings, options, history=history, on_event=on_event)
                report = redacted(history.concluded(asyncio.run(checking)))
    except (AcesError, OSError) as error:
        stopped = Report(verdict="error", notes=[redact(str(error))], commit=trigger.head)
        if step.gates:  # an earlier green comment must not be left standing
            publish.post(board, stopped, None, worth_a_comment=True)
        publish.hand_over(board, stopped, None)
        raise
    runner.log(terminal.render(report))
    if step.gates:  # first, so that a full disk cannot cost the ledger a verdict that was paid for
        publish.post(board, report, history, worth_a_comment=bool(report.skills or policy.preview))
    publish.hand_over(board, report, settings.output)
    if step.gates and report.blocks:
        runner.annotate("error", markdown.headline(report))
    return report.exit_code if step.gates else EXIT_OK


def _select(board: Board, repository: Repository, inputs: dict[str, str]) -> tuple[Selection, Policy]:
    trigger = board.trigger
    commits = commits_of(trigger, repository)
    policy = load_policy(inputs, commits, repository)
    globs = policy.settings.release_tags
    if trigger.kind == "release" or (trigger.tag and any(fnmatchcase(trigger.tag, glob) for glob in globs)):
        board.trigger = replace(trigger, kind="release")
        commits = since_last_release(commits, repository, globs, board)
    elif trigger.kind == "push":  # it has no label with which to ask for a live run
        policy = replace(policy, settings=policy.settings.with_flags(require_live=False))
    selection = select_changes(repository, commits.base, commits.head, policy.settings)
    notes = [*filter(None, [policy.preview]), *commits.notes, *selection.notes]
    return replace(selection, commit=trigger.head, notes=notes), policy


def _plan(step: Step, selection: Selection, settings: Settings, live: LiveRun, history: History) -> int:
    """No shards where there is nothing to pay for. `merge` then says why."""
    targets = targets_of(selection, settings)
    names = make_plan(targets, shards_needed(targets, step.shards, settings.max_trials)).names
    settled = all(history.recall(target.identity).settled for target in targets if target.runs)
    if not history.asked or live.refusal or settled:
        names = []
    runner.log(f"Shards: {', '.join(names) or 'none'}")
    runner.set_outputs({"verdict": "", "blocks": "", "shards": json.dumps(names)})
    return EXIT_OK
