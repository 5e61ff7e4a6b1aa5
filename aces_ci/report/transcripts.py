"""Chooses the cases and trajectories that fit on a page, losing cases first."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aces_ci.atif import Trajectory, text_of
from aces_ci.redaction import redacted
from aces_ci.report import details
from aces_ci.report.escape import clip
from aces_ci.report.wording import ARMS
from aces_ci.results.report import CaseResult, LiveResult, TrialSummary
from aces_ci.trials import archive

MOST_TRIALS = 8000
MOST_PAIRS = 200
MOST_CHARACTERS = 2_000_000
MOST_ENTRIES = 80
LONGEST_ENTRY = 3000


class Entry(NamedTuple):
    kind: str
    title: str
    text: str


@dataclass
class Pair:
    round: int
    trials: list[TrialSummary]
    """With the skill first."""
    transcripts: list[list[Entry]] | None = None
    """One for each trial. None where the page had no room."""

    @property
    def lift(self) -> float | None:
        scores = {trial.arm: headline_score(trial) for trial in self.trials}
        with_skill, baseline = scores.get("with_skill"), scores.get("baseline")
        return None if with_skill is None or baseline is None else with_skill - baseline


@dataclass
class Row:
    case: CaseResult
    pairs: list[Pair] = field(default_factory=list)

    @property
    def worst_first(self) -> list[Pair]:
        return sorted(self.pairs, key=lambda pair: (pair.lift is None, pair.lift))


def headline_score(trial: TrialSummary) -> float | None:
    scores = trial.grade.scores if trial.grade else {}
    return next((scores[metric].value for metric in ("control", "task", "composite") if metric in scores), None)


def case_rows(results: list[LiveResult], output: Path | None) -> dict[int, list[Row]]:
    """By `id(result)`. Results take turns, so that one large suite cannot crowd out the others."""
    queue = [(rank, result, case) for result in results for rank, case in enumerate(details.losing_first(result))]
    rows: dict[int, list[Row]] = {id(result): [] for result in results}
    waiting: list[tuple[int, Pair]] = []
    room = MOST_TRIALS
    for _, result, case in sorted(queue, key=lambda item: (not details.is_losing(item[2]), item[0])):
        if (room := room - max(len(case.trials), 1)) < 0:
            break
        rounds: dict[int, Pair] = {}
        for trial in sorted(case.trials, key=lambda trial: (trial.round, list(ARMS).index(trial.arm))):
            rounds.setdefault(trial.round, Pair(trial.round, [])).trials.append(trial)
        rows[id(result)].append(row := Row(case, list(rounds.values())))
        waiting += enumerate(row.worst_first)
    room = MOST_CHARACTERS
    for _, pair in sorted(waiting, key=lambda item: item[0])[:MOST_PAIRS]:
        if room > 0:
            pair.transcripts = [_transcript(trial, output) for trial in pair.trials]
            room -= sum(len(entry.text) + 100 for entries in pair.transcripts for entry in entries)
            room -= sum(len(trial.model_dump_json()) for trial in pair.trials)
    return rows


def _transcript(summary: TrialSummary, output: Path | None) -> list[Entry]:
    trial = archive.load(output, summary.id) if output and summary.id else None
    if trial is None:
        return []
    outcome = redacted(trial).outcome
    entries = list(_entries(outcome.trajectory))
    entries += [Entry("file", f"Wrote {path}", f.text or f"{f.size:,} bytes") for path, f in outcome.files.items()]
    if len(entries) > MOST_ENTRIES:
        half = MOST_ENTRIES // 2
        entries[half:-half] = [Entry("gap", f"{len(entries) - MOST_ENTRIES:,} entries left out", "")]
    return [entry._replace(text=clip(entry.text, LONGEST_ENTRY)) for entry in entries]


def _entries(trajectory: Trajectory) -> Iterator[Entry]:
    for step in trajectory.steps:
        if step.reasoning_content:
            yield Entry("reasoning", "Reasoning", step.reasoning_content)
        if message := text_of(step.message):
            yield Entry(step.source, step.source.capitalize(), message)
        for call in step.tool_calls or []:
            arguments = (
                f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
                for name, value in call.arguments.items()
            )
            yield Entry("call", call.function_name, "\n".join(arguments))
        for result in step.observation.results if step.observation else []:
            failed = result.extra and (result.extra.get("is_error") or result.extra.get("exit_code"))
            yield Entry("failure" if failed else "result", "Failed" if failed else "Result", text_of(result.content))
    for subagent in trajectory.subagent_trajectories or []:
        yield Entry("gap", f"Subagent {subagent.agent.name}", "")
        yield from _entries(subagent)
