"""Chooses the cases and trajectories that fit on a page, losing cases first."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from aces_ci.atif import ObservationResult, Step, ToolCall, Trajectory, text_of
from aces_ci.redaction import redacted
from aces_ci.report import details
from aces_ci.report.escape import clip
from aces_ci.report.wording import ARMS, count
from aces_ci.results import archive
from aces_ci.results.report import CaseResult, LiveResult, TrialSummary
from aces_ci.results.trial import ProducedFile

MOST_TRIALS = 8000
MOST_PAIRS = 200
MOST_CHARACTERS = 2_000_000
MOST_ENTRIES = 80
MOST_FILES = 20
LONGEST_ENTRY = 3000
ENTRY_MARKUP = 100
"""Roughly the characters of HTML around one entry."""


class TranscriptEntry(NamedTuple):
    kind: str
    title: str
    text: str


@dataclass(frozen=True)
class ShownPair:
    round: int
    trials: list[TrialSummary]
    """With the skill first."""
    transcripts: list[list[TranscriptEntry]] | None = None
    """One for each trial. None where the page had no room."""

    @property
    def lift(self) -> float | None:
        scores = {trial.arm: headline_score(trial) for trial in self.trials}
        with_skill, baseline = scores.get("with_skill"), scores.get("baseline")
        if with_skill is None or baseline is None:
            return None
        return with_skill - baseline


@dataclass(frozen=True)
class CaseRow:
    case: CaseResult
    pairs: list[ShownPair]

    @property
    def worst_first(self) -> list[ShownPair]:
        return sorted(self.pairs, key=lambda pair: (pair.lift is None, pair.lift))


class RankedCase(NamedTuple):
    rank: int
    """Its place among its own result's cases, worst first."""
    result: LiveResult
    case: CaseResult


def headline_score(trial: TrialSummary) -> float | None:
    scores = trial.grade.scores if trial.grade else {}
    return next((scores[metric].value for metric in ("control", "task", "composite") if metric in scores), None)


def case_rows(results: list[LiveResult], output: Path | None) -> dict[int, list[CaseRow]]:
    """Gives the rows that fit on the page, by `id(result)`."""
    chosen = list(_cases_that_fit(results))
    rows = [CaseRow(each.case, _pairs(each.case)) for each in chosen]
    loaded = _load_pairs_that_fit(rows, output)
    by_result: dict[int, list[CaseRow]] = {id(result): [] for result in results}
    for each, row in zip(chosen, rows, strict=True):
        pairs = [loaded.get(id(pair), pair) for pair in row.pairs]
        by_result[id(each.result)].append(CaseRow(row.case, pairs))
    return by_result


def _cases_that_fit(results: list[LiveResult]) -> Iterator[RankedCase]:
    """Takes losing cases first. Results take turns, so that one large suite cannot crowd out the others."""
    ranked = [
        RankedCase(rank, result, case) for result in results for rank, case in enumerate(details.losing_first(result))
    ]
    room = MOST_TRIALS
    for each in sorted(ranked, key=lambda each: (not details.is_losing(each.case), each.rank)):
        room -= max(len(each.case.trials), 1)
        if room < 0:
            return
        yield each


def _pairs(case: CaseResult) -> list[ShownPair]:
    trials = sorted(case.trials, key=lambda trial: (trial.round, list(ARMS).index(trial.arm)))
    return [ShownPair(number, list(group)) for number, group in groupby(trials, key=lambda trial: trial.round)]


def _load_pairs_that_fit(rows: list[CaseRow], output: Path | None) -> dict[int, ShownPair]:
    """Adds transcripts to each row's worst pair, then to its next worst, and so on. Keyed by `id(pair)`."""
    turns = zip_longest(*(row.worst_first for row in rows))
    queue = [pair for turn in turns for pair in turn if pair]
    loaded = {}
    room = MOST_CHARACTERS
    for pair in queue[:MOST_PAIRS]:
        if room <= 0:
            break
        transcripts = [_transcript(trial, output) for trial in pair.trials]
        loaded[id(pair)] = replace(pair, transcripts=transcripts)
        room -= sum(map(_characters_on_page, pair.trials, transcripts))
    return loaded


def _characters_on_page(trial: TrialSummary, transcript: list[TranscriptEntry]) -> int:
    return len(trial.model_dump_json()) + sum(len(entry.text) + ENTRY_MARKUP for entry in transcript)


def _transcript(summary: TrialSummary, output: Path | None) -> list[TranscriptEntry]:
    trial = archive.load(output, summary.id) if output and summary.id else None
    if trial is None:
        return []
    trial_output = redacted(trial).outcome
    entries = [*_entries(trial_output.trajectory), *_file_entries(trial_output.files)]
    if len(entries) > MOST_ENTRIES:
        half = MOST_ENTRIES // 2
        entries[half:-half] = [TranscriptEntry("gap", f"{len(entries) - MOST_ENTRIES:,} entries left out", "")]
    return [entry._replace(text=clip(entry.text, LONGEST_ENTRY)) for entry in entries]


def _file_entries(files: dict[str, ProducedFile]) -> Iterator[TranscriptEntry]:
    """Shows only a few files, so that they cannot push the answer out of a transcript's last entries."""
    for path, file in islice(files.items(), MOST_FILES):
        yield TranscriptEntry("file", f"Wrote {path}", file.text or f"{file.size:,} bytes")
    if len(files) > MOST_FILES:
        yield TranscriptEntry("gap", f"{count(len(files) - MOST_FILES, 'more file')} left out", "")


def _entries(trajectory: Trajectory) -> Iterator[TranscriptEntry]:
    for step in trajectory.steps:
        yield from _step_entries(step)
    for subagent in trajectory.subagent_trajectories or []:
        yield TranscriptEntry("gap", f"Subagent {subagent.agent.name}", "")
        yield from _entries(subagent)


def _step_entries(step: Step) -> Iterator[TranscriptEntry]:
    if step.reasoning_content:
        yield TranscriptEntry("reasoning", "Reasoning", step.reasoning_content)
    if message := text_of(step.message):
        yield TranscriptEntry(step.source, step.source.capitalize(), message)
    yield from map(_call_entry, step.tool_calls or [])
    if step.observation:
        yield from map(_result_entry, step.observation.results)


def _call_entry(call: ToolCall) -> TranscriptEntry:
    lines = []
    for name, value in call.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(f"{name}: {text}")
    return TranscriptEntry("call", call.function_name, "\n".join(lines))


def _result_entry(result: ObservationResult) -> TranscriptEntry:
    extra = result.extra or {}
    if extra.get("is_error") or extra.get("exit_code"):
        return TranscriptEntry("failure", "Failed", text_of(result.content))
    return TranscriptEntry("result", "Result", text_of(result.content))
