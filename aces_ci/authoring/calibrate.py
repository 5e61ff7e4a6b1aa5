"""Tests a judge on anchors: finished runs whose right grades are known."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from aces_ci.agents.transcript import Transcript
from aces_ci.atif import Trajectory
from aces_ci.errors import CannotEvaluate, TrialLost, UsageError, describe
from aces_ci.evals.case import Case, Check
from aces_ci.evals.documents import MAX_FILE_BYTES, parse
from aces_ci.files import decode
from aces_ci.grading.grader import grade
from aces_ci.llm.model import Model, Reply, Request, ToolUse
from aces_ci.record import Record
from aces_ci.results.trial import ProducedFile, TrialOutput, Usage
from aces_ci.settings import Section
from aces_ci.skills.skill import Bundle

SHIPPED = Path(__file__).with_name("anchors.yml")
MIN_AGREEMENT = 0.85
MAX_FALSE_PASSES = 0.10
MIN_REPEATABILITY = 0.90
MAX_UNUSABLE = 0.10
MAX_OUTAGES = 0.20


class Run(Section):
    command: str
    output: str = ""
    exit_code: int = 0


class Anchor(Section):
    id: str
    prompt: str
    reference: str | None = None
    achieved: bool | None = None
    """Whether the run reached what the reference describes."""
    checks: dict[str, bool] = {}
    steps: list[Run] = []
    answer: str = ""
    trajectory: Trajectory | None = None
    """Written as a path, in place of `steps` and `answer`."""
    files: dict[str, str] = {}
    skill: str = "skill-under-test"

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    @model_validator(mode="after")
    def _has_a_label(self) -> Self:
        if bool(self.reference) != (self.achieved is not None) or not (self.reference or self.checks):
            raise ValueError("give `reference` together with `achieved: true|false`, or `checks`, or both")
        if self.trajectory and (self.steps or self.answer):
            raise ValueError("give either `trajectory`, or `steps` and `answer`")
        return self

    def outcome(self) -> TrialOutput:
        transcript = Transcript("anchor", "none")
        transcript.user(self.prompt)
        for run in self.steps:
            transcript.agent(Reply("", (ToolUse("call", "bash", {"command": run.command}),)))
            transcript.result("call", run.output, {"exit_code": run.exit_code})
        transcript.agent(Reply(self.answer))
        files = {path: ProducedFile(size=len(text.encode()), text=text) for path, text in self.files.items()}
        return TrialOutput(trajectory=self.trajectory or transcript.trajectory(), files=files)


class Judgement(Record):
    anchor: str
    question: str
    expected: bool
    given: bool
    reason: str


class Calibration(Record):
    judge: str
    fit_to_gate: bool
    reasons: list[str]
    """Why it is not fit."""
    anchors: int
    repeats: int
    judgements: int
    agreement: float | None
    false_passes: float | None
    """The share of judgements that should be no, and were yes."""
    false_fails: float | None
    repeatability: float | None
    """The share of questions answered the same way in every repeat. None with one repeat."""
    unusable: int
    """Gradings for which the judge gave no valid reply."""
    outages: int
    """Gradings lost to the provider, which are not held against the judge."""
    mistakes: list[Judgement]
    spent: Usage = Field(default_factory=Usage)


def load_anchors(path: Path) -> list[Anchor]:
    entries = parse(_read(path), str(path))
    if not isinstance(entries, list) or not entries:
        raise UsageError(f"{path}: write the anchors as a list. docs/metrics.md shows one.")
    anchors = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict) and isinstance(name := entry.get("trajectory"), str):
            entry["trajectory"] = parse(_read(path.parent / name), str(path.parent / name))
        try:
            anchors.append(
                Anchor.model_validate({"id": f"{path.stem}-{number}"} | entry if isinstance(entry, dict) else entry)
            )
        except ValidationError as error:
            raise UsageError(f"{path}: anchor {number}: {describe(error)}.") from None
    return anchors


def _read(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path}: there is no such file, or it is over {MAX_FILE_BYTES // 10**6} MB.")
    return decode(path.read_bytes(), str(path))


class _Outage(Exception):
    pass


class _Watched:
    """Tells a provider's failure from a judge's bad reply, which both end in `TrialLost`."""

    def __init__(self, model: Model) -> None:
        self.name, self._model = model.name, model
        self.spent = Usage()

    async def complete(self, request: Request) -> Reply:
        try:
            reply = await self._model.complete(request)
        except TrialLost as error:
            raise _Outage(error) from None
        self.spent += reply.usage
        return reply


async def calibrate(anchors: Sequence[Anchor], model: Model, repeats: int) -> Calibration:
    """Raises `CannotEvaluate` where the provider fails too often to tell."""
    judge = _Watched(model)
    results = await asyncio.gather(*(_judge(a, judge) for a in anchors for _ in range(repeats)), return_exceptions=True)
    failures = [result for result in results if isinstance(result, BaseException)]
    for failure in failures:
        if not isinstance(failure, TrialLost | _Outage):
            raise failure
    outages = [failure for failure in failures if isinstance(failure, _Outage)]
    if len(outages) > MAX_OUTAGES * len(results):
        raise CannotEvaluate(f"{len(outages)} of {len(results)} gradings got no reply. {outages[0]}")
    by_question = defaultdict[tuple[int, int], list[Judgement]](list)
    for at, result in enumerate(results):
        for number, judgement in enumerate([] if isinstance(result, BaseException) else result):
            by_question[at // repeats, number].append(judgement)
    judgements = [judgement for repeated in by_question.values() for judgement in repeated]
    agreement = _share([one.given == one.expected for one in judgements])
    false_passes = _share([one.given for one in judgements if not one.expected])
    repeatability = _share([len({one.given for one in same}) == 1 for same in by_question.values() if len(same) > 1])
    unusable = len(failures) - len(outages)
    faults = {
        f"Over {MAX_UNUSABLE:.0%} of its replies are unusable.": unusable > MAX_UNUSABLE * len(results),
        f"It agrees with under {MIN_AGREEMENT:.0%} of the labels.": agreement is not None and agreement < MIN_AGREEMENT,
        f"It passes over {MAX_FALSE_PASSES:.0%} of what should fail.": (false_passes or 0) > MAX_FALSE_PASSES,
        f"Under {MIN_REPEATABILITY:.0%} of its answers repeat.": repeatability is not None
        and repeatability < MIN_REPEATABILITY,
        "The anchors need labels of both kinds, true and false.": len({one.expected for one in judgements}) == 1,
    }
    wrong = (next((one for one in same if one.given != one.expected), None) for same in by_question.values())
    return Calibration(
        judge=model.name,
        fit_to_gate=not any(faults.values()),
        reasons=[reason for reason, applies in faults.items() if applies],
        anchors=len(anchors),
        repeats=repeats,
        judgements=len(judgements),
        agreement=agreement,
        false_passes=false_passes,
        false_fails=_share([not one.given for one in judgements if one.expected]),
        repeatability=repeatability,
        unusable=unusable,
        outages=len(outages),
        mistakes=[one for one in wrong if one],
        spent=judge.spent,
    )


async def _judge(anchor: Anchor, judge: Model) -> list[Judgement]:
    """Grades it exactly as a trial is graded."""
    case = Case(anchor.id, anchor.prompt, anchor.reference, tuple(map(Check, anchor.checks)))
    given = await grade(case, Bundle(anchor.skill, "", {}), anchor.outcome(), judge)
    found = [(check.text, anchor.checks[check.text], check.passed, check.reason) for check in given.checks]
    if anchor.achieved is not None:
        for metric in ("goal_accuracy", "accuracy"):
            score = given.scores[metric]
            found.append((metric, anchor.achieved, score.value > 0.5, " ".join(score.evidence)))
    return [
        Judgement(anchor=anchor.id, question=question, expected=expected, given=yes, reason=reason)
        for question, expected, yes, reason in found
    ]


def _share(flags: list[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
