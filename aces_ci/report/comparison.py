"""Runs side by side: which results belong together, and what changed between them."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from aces_ci.gate import drift
from aces_ci.gate.drift import Levels, Sample, Status
from aces_ci.record import Record
from aces_ci.report import wording
from aces_ci.results.report import LiveResult, Report, SkillReport

CaseKey = tuple[str, str]
"""The id and the prompt: a reworded case is another case."""


class Run(Record):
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
    runs: list[Run]
    skills: list[SkillChange]
    regressed: list[str]
    no_longer_needed: list[str]
    not_compared: list[str]
    """Each with its reason."""


class Measured(NamedTuple):
    skill: SkillReport
    result: LiveResult
    pairs: dict[CaseKey, list[tuple[float, float]]]

    def sample(self, cases: list[CaseKey]) -> Sample:
        scores = np.full((len(cases), max(len(self.pairs[case]) for case in cases), 2), np.nan)
        for row, case in zip(scores, cases, strict=True):
            row[: len(self.pairs[case])] = self.pairs[case]
        return Sample(scores[..., 0], scores[..., 1])


class Series(NamedTuple):
    before: Measured
    after: Measured
    cases: list[CaseKey]
    history: list[Measured | None]


def compare(runs: Sequence[tuple[str, Report]], metric: str = "task") -> Comparison:
    """Sets each result of the last run against the earliest run that shares cases with it."""
    *earlier, last = [report for _, report in runs]
    found, skipped, matched = [], [], set()
    for skill in last.skills:
        versions = [_same_skill(skill, last, report) for report in earlier]
        matched |= {id(version) for version in versions}
        if not skill.live and any(version and version.live for version in versions):
            skipped.append(f"`{skill.path}`: the last run did not measure it.")
        for result in skill.live:
            history = [_measured(v, _same_setup(result, skill, v), metric) if v else None for v in versions]
            after = _measured(skill, result, metric)
            before = after and next((each for each in history if each and each.pairs.keys() & after.pairs), None)
            if before and after:
                cases = [case for case in after.pairs if case in before.pairs]
                found.append(Series(before, after, cases, [*history, after]))
            else:
                skipped.append(f"`{skill.path}` ({wording.setup(result)}): {_why_not(result, after, history, metric)}.")
    gone = {skill.path for report in earlier for skill in report.skills if skill.live and id(skill) not in matched}
    skipped += [f"`{path}`: it is not in the last run." for path in sorted(gone)]

    drifts = drift.drifts(
        [(s.before.sample(s.cases), s.after.sample(s.cases), s.after.result.threshold) for s in found]
    )
    changes = sorted(map(_change, found, drifts), key=lambda each: get_args(Status).index(each.status))
    return Comparison(
        metric=metric,
        runs=[_run(name, report) for name, report in runs],
        skills=changes,
        regressed=sorted({each.path for each in changes if each.status == "regressed"}),
        no_longer_needed=sorted({each.path for each in changes if _unneeded(each, changes, last)}),
        not_compared=skipped,
    )


def _unneeded(change: SkillChange, changes: list[SkillChange], last: Report) -> bool:
    """By every agent: one that still gains from the skill is a reason to keep it."""
    if change.status != "no_longer_needed":
        return False
    results = next(skill.live for skill in last.skills if skill.path == change.path)
    return len(results) == sum(each.path == change.path and each.status == change.status for each in changes)


def _same_skill(skill: SkillReport, last: Report, report: Report) -> SkillReport | None:
    """A skill that moved, or was run from another folder, is known by its name."""
    for other in report.skills:
        if other.path in (skill.path, skill.moved_from) and other.verdict != "removed":
            return other
    namesakes = [[other for other in each.skills if other.name == skill.name and other.live] for each in (report, last)]
    return namesakes[0][0] if len(namesakes[0]) == len(namesakes[1]) == 1 else None


def _same_setup(result: LiveResult, skill: SkillReport, version: SkillReport) -> LiveResult | None:
    """The closest match that is the only one of its kind in both runs."""
    for fields in (("agent", "model", "workspace"), ("agent", "workspace"), ("model", "workspace"), ("workspace",), ()):
        for sized in (True, False):
            theirs, ours = (
                [
                    other
                    for other in each.live
                    if all(getattr(other, field) == getattr(result, field) for field in fields)
                    and (not sized or len(other.neighbours) == len(result.neighbours))
                ]
                for each in (version, skill)
            )
            if len(theirs) == len(ours) == 1:
                return theirs[0]
    return None


def _measured(skill: SkillReport, result: LiveResult | None, metric: str) -> Measured | None:
    if result is None or result.verdict == "error":
        return None
    pairs = {}
    for case in result.cases:
        scores = {
            (trial.arm, trial.round): trial.grade.scores[metric].value
            for trial in case.trials
            if trial.grade and metric in trial.grade.scores
        }
        whole = [
            (value, scores["baseline", number])
            for (arm, number), value in scores.items()
            if arm == "with_skill" and ("baseline", number) in scores
        ]
        if whole and not (metric == "task" and case.activation == "forbidden"):
            pairs[case.id, case.prompt] = whole
    return Measured(skill, result, pairs) if pairs else None


def _why_not(result: LiveResult, after: Measured | None, history: list[Measured | None], metric: str) -> str:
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
        history=[drift.levels(m.sample(cases)) if m and m.pairs.keys() >= set(cases) else None for m in history],
        notes=list(_caveats(before, after)),
    )


def _caveats(before: Measured, after: Measured) -> Iterator[str]:
    if before.skill.digest != after.skill.digest:
        yield "The skill or its evals changed between the runs."
    if before.result.judge != after.result.judge:
        yield "The judge changed, which can move scores by itself. Fix it with `--judge`."
    if (before.result.workspace, before.result.neighbours) != (after.result.workspace, after.result.neighbours):
        yield "The other visible skills changed."
    if unshared := len(before.pairs.keys() ^ after.pairs.keys()):
        yield f"Left out {wording.count(unshared, 'case')} that only one of the runs has."
    known = {trial.id for case in before.result.cases for trial in case.trials}
    if repeated := sum(trial.reused and trial.id in known for case in after.result.cases for trial in case.trials):
        yield f"Reused {wording.count(repeated, 'trial')} of the earlier run, which hides drift. Run with `--fresh`."


def _run(name: str, report: Report) -> Run:
    setups = {f"{result.agent}, {result.model}" for skill in report.skills for result in skill.live}
    return Run(name=name, created_at=report.created_at, commit=report.commit, setups=sorted(setups))
