"""Runs side by side: which results belong together, and what changed between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from aces_ci.gate import drift
from aces_ci.gate.drift import Levels, Sample, Status
from aces_ci.record import Record
from aces_ci.report import wording
from aces_ci.results.report import CaseResult, LiveResult, Report, SkillReport
from aces_ci.results.trial import Arm

CaseKey = tuple[str, str]
"""The id and the prompt: a reworded case is another case."""

SETUP_FIELDS = (("agent", "model", "workspace"), ("agent", "workspace"), ("model", "workspace"), ("workspace",), ())
"""What two results may have in common, from the closest match to the loosest."""


class ComparedRun(Record):
    name: str
    created_at: str
    commit: str | None
    setups: list[str]


class SkillChange(Record):
    path: str
    setup: str
    """The agent and model in the last run."""
    status: Status
    cases: int
    before: Levels
    after: Levels
    change: Levels
    history: list[Levels | None]
    """One for each run, on the same cases. None where a run lacks some of them."""
    notes: list[str]


class Comparison(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    metric: str
    runs: list[ComparedRun]
    skills: list[SkillChange]
    regressed: list[str]
    no_longer_needed: list[str]
    not_compared: list[str]
    """Each with its reason."""


class CaseScores(NamedTuple):
    """Each arm's scores by round. The arms need not have the same rounds."""

    with_skill: dict[int, float]
    baseline: dict[int, float]


class ScoredResult(NamedTuple):
    skill: SkillReport
    result: LiveResult
    scores: dict[CaseKey, CaseScores]

    def sample(self, cases: list[CaseKey]) -> Sample:
        """Makes each arm's table of cases by rounds, with NaN where it has no score."""
        with_skill = [self.scores[case].with_skill for case in cases]
        baseline = [self.scores[case].baseline for case in cases]
        rounds = sorted({number for by_round in with_skill + baseline for number in by_round})

        def table(rows: list[dict[int, float]]) -> np.ndarray:
            return np.array([[by_round.get(number, np.nan) for number in rounds] for by_round in rows])

        return Sample(table(with_skill), table(baseline))


class Series(NamedTuple):
    """One result of the last run, with the earlier ones that match it."""

    before: ScoredResult
    after: ScoredResult
    cases: list[CaseKey]
    history: list[ScoredResult | None]


class NotCompared(NamedTuple):
    line: str


def compare(runs: Sequence[tuple[str, Report]], metric: str = "task") -> Comparison:
    """Sets each result of the last run against the earliest run that shares cases with it."""
    *earlier, last = [report for _, report in runs]
    matches = list(_matches(earlier, last, metric))
    changes = _changes([match for match in matches if isinstance(match, Series)])
    return Comparison(
        metric=metric,
        runs=[_run(name, report) for name, report in runs],
        skills=changes,
        regressed=sorted({change.path for change in changes if change.status == "regressed"}),
        no_longer_needed=_no_longer_needed(changes, last),
        not_compared=[match.line for match in matches if isinstance(match, NotCompared)],
    )


def _matches(earlier: list[Report], last: Report, metric: str) -> Iterator[Series | NotCompared]:
    matched: list[SkillReport] = []
    for skill in last.skills:
        versions = [_same_skill(skill, last, report) for report in earlier]
        found = [version for version in versions if version]
        matched += found
        if not skill.live and any(version.live for version in found):
            yield NotCompared(f"`{skill.path}`: the last run did not measure it.")
        for result in skill.live:
            yield _series(skill, result, versions, metric)
    for path in _unmatched_paths(earlier, matched):
        yield NotCompared(f"`{path}`: it is not in the last run.")


def _unmatched_paths(reports: list[Report], matched: list[SkillReport]) -> list[str]:
    matched_ids = set(map(id, matched))
    measured = [skill for report in reports for skill in report.skills if skill.live]
    return sorted({skill.path for skill in measured if id(skill) not in matched_ids})


def _series(
    skill: SkillReport, result: LiveResult, versions: list[SkillReport | None], metric: str
) -> Series | NotCompared:
    """Matches a result with those of the same skill in the earlier runs."""
    history = [
        _measured(version, _same_setup(result, skill, version), metric) if version else None for version in versions
    ]
    after = _measured(skill, result, metric)
    if after:
        for before in filter(None, history):
            if shared_cases := [case for case in after.scores if case in before.scores]:
                return Series(before, after, shared_cases, [*history, after])
    return NotCompared(f"`{skill.path}` ({wording.setup(result)}): {_why_not(result, after, history, metric)}.")


def _changes(series: list[Series]) -> list[SkillChange]:
    """Tests all the series together, since a status allows for their number. The worst come first."""
    samples = [
        (before.sample(cases), after.sample(cases), after.result.threshold) for before, after, cases, _ in series
    ]
    changes = map(_change, series, drift.drifts(samples))
    return sorted(changes, key=lambda change: get_args(Status).index(change.status))


def _no_longer_needed(changes: list[SkillChange], last: Report) -> list[str]:
    """Lists the skills that none of their agents needs. One that still gains is a reason to keep a skill."""
    unneeded = Counter(change.path for change in changes if change.status == "no_longer_needed")
    return sorted({skill.path for skill in last.skills if skill.live and unneeded[skill.path] == len(skill.live)})


def _same_skill(skill: SkillReport, last: Report, report: Report) -> SkillReport | None:
    """Finds a skill of the last run in an earlier one: by its path, or else by a name that is unique in both."""
    for other in report.skills:
        if other.path in (skill.path, skill.moved_from) and other.verdict != "removed":
            return other
    theirs = _measured_namesakes(skill, report)
    ours = _measured_namesakes(skill, last)
    return theirs[0] if len(theirs) == len(ours) == 1 else None


def _measured_namesakes(skill: SkillReport, report: Report) -> list[SkillReport]:
    return [other for other in report.skills if other.name == skill.name and other.live]


def _same_setup(result: LiveResult, skill: SkillReport, version: SkillReport) -> LiveResult | None:
    """Finds the earlier version's closest result that is the only one of its kind in both runs."""
    for fields in SETUP_FIELDS:
        for same_size in (True, False):
            theirs = _alike(version.live, result, fields, same_size)
            ours = _alike(skill.live, result, fields, same_size)
            if len(theirs) == len(ours) == 1:
                return theirs[0]
    return None


def _alike(others: list[LiveResult], result: LiveResult, fields: Sequence[str], same_size: bool) -> list[LiveResult]:
    if same_size:
        others = [other for other in others if len(other.neighbours) == len(result.neighbours)]
    return [other for other in others if all(getattr(other, field) == getattr(result, field) for field in fields)]


def _measured(skill: SkillReport, result: LiveResult | None, metric: str) -> ScoredResult | None:
    if result is None or result.verdict == "error":
        return None
    by_case = {}
    for case in result.cases:
        if metric == "task" and case.activation == "forbidden":
            continue
        scores = CaseScores(_scores(case, "with_skill", metric), _scores(case, "baseline", metric))
        if scores.with_skill and scores.baseline:
            by_case[case.id, case.prompt] = scores
    return ScoredResult(skill, result, by_case) if by_case else None


def _scores(case: CaseResult, arm: Arm, metric: str) -> dict[int, float]:
    return {
        trial.round: trial.grade.scores[metric].value
        for trial in case.trials
        if trial.arm == arm and trial.grade and metric in trial.grade.scores
    }


def _why_not(result: LiveResult, after: ScoredResult | None, history: list[ScoredResult | None], metric: str) -> str:
    if result.verdict == "error":
        return "the last run could not evaluate it"
    if after is None:
        return f"the last run holds no trials graded on `{metric}`"
    return "the runs share no case" if any(history) else "no earlier run has a result to set against it"


def _change(series: Series, found: drift.Drift) -> SkillChange:
    before, after, cases, history = series
    return SkillChange(
        path=after.skill.path,
        setup=wording.setup(after.result),
        status=found.status,
        cases=len(cases),
        before=drift.levels(before.sample(cases)),
        after=drift.levels(after.sample(cases)),
        change=found.change,
        history=[_levels_on(cases, measured) for measured in history],
        notes=list(_caveats(before, after)),
    )


def _levels_on(cases: list[CaseKey], measured: ScoredResult | None) -> Levels | None:
    if measured and measured.scores.keys() >= set(cases):
        return drift.levels(measured.sample(cases))
    return None


def _caveats(before: ScoredResult, after: ScoredResult) -> Iterator[str]:
    if before.skill.digest != after.skill.digest:
        yield "The skill or its evals changed between the runs."
    if before.result.judge != after.result.judge:
        yield "The judge changed, which can move scores by itself. Fix it with `--judge`."
    if (before.result.workspace, before.result.neighbours) != (after.result.workspace, after.result.neighbours):
        yield "The other visible skills changed."
    if unshared := len(before.scores.keys() ^ after.scores.keys()):
        yield f"Left out {wording.count(unshared, 'case')} that only one of the runs has."
    if repeated := _reused_trials(before.result, after.result):
        yield f"Reused {wording.count(repeated, 'trial')} of the earlier run, which hides drift. Run with `--fresh`."


def _reused_trials(before: LiveResult, after: LiveResult) -> int:
    known = {trial.id for case in before.cases for trial in case.trials}
    return sum(trial.reused and trial.id in known for case in after.cases for trial in case.trials)


def _run(name: str, report: Report) -> ComparedRun:
    setups = {f"{result.agent}, {result.model}" for skill in report.skills for result in skill.live}
    return ComparedRun(name=name, created_at=report.created_at, commit=report.commit, setups=sorted(setups))
