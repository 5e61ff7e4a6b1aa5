"""Builds the arms of every case, so that they differ in one thing."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from aces_ci.agents.base import Agent, Assignment
from aces_ci.errors import UsageError
from aces_ci.evals.case import Case, Environment, GradingMode
from aces_ci.files import Files
from aces_ci.llm.model import Model
from aces_ci.record import digest
from aces_ci.results.report import TrialSummary
from aces_ci.results.trial import Arm, Usage
from aces_ci.settings import Settings
from aces_ci.skills.skill import Bundle, Skill
from aces_ci.trials.subject import Subject, Version, Workspace

DO_YOUR_BEST = "If a skill that you expect is not available, do your best without it."


@dataclass(frozen=True)
class Seat:
    """One arm of one case. Its key covers everything that can affect a trial."""

    assignment: Assignment
    key: str


@dataclass
class Exam:
    """A case, and its trials so far."""

    id: str
    case: Case
    version: Version
    """Whose suite it comes from."""
    current: bool = True
    """False for a case that only the base commit has, which serves the comparison with the previous version alone."""
    seats: dict[Arm, Seat] = field(default_factory=dict)
    trials: dict[tuple[Arm, int], TrialSummary] = field(default_factory=dict)
    """By arm and round."""

    @property
    def mode(self) -> GradingMode:
        suite = self.version.suite
        return suite.grader.mode if suite and suite.grader else "default"


@dataclass
class Experiment:
    """One subject under one agent, model and workspace."""

    subject: Subject
    agent_name: str
    model_name: str
    workspace: Workspace
    neighbours: list[str]
    exams: list[Exam]
    judge: Model | None = None
    notes: list[str] = field(default_factory=list)
    rounds: int = 0
    """Whole ones only."""
    stopped: str | None = None
    """Why it could not run or finish."""
    spent: Usage = field(default_factory=Usage)

    @property
    def settings(self) -> Settings:
        return self.subject.settings

    def graded_as(self, exam: Exam, arm: Arm) -> Skill:
        """The version that an arm's trajectory is read against."""
        previous = self.subject.previous
        if previous and arm == "previous":
            return previous.skill
        return exam.version.skill if exam.current else self.subject.members[0].skill


def exams_of(subject: Subject) -> list[Exam]:
    """Every case of the subject, with no arms yet."""
    return [
        Exam(f"{member.skill.name}/{case.id}" if len(subject.members) > 1 else case.id, case, member)
        for member in subject.members
        for case in (member.suite.cases if member.suite else ())
    ]


def design(subject: Subject, agent: Agent, workspace: Workspace, neighbours: list[Skill]) -> Experiment:
    """Raises `UsageError` where running would measure nothing."""
    experiment = Experiment(subject, agent.name, agent.model_name, workspace, [s.name for s in neighbours], [])
    seating = _Seating(subject, agent, [skill.bundle for skill in neighbours])
    idle = []
    for exam in exams_of(subject):
        case, earns = exam.case, exam.version.can_earn(exam.case)
        if not earns:
            idle.append(exam.id)
        # A case with no fair check still shows whether an agent that chooses its skills finds this one.
        if earns or (agent.sandboxed and not case.draft and (case.activation != "unlabelled" or case.checks)):
            if case.missing:
                raise UsageError(
                    f"{exam.version.suite and exam.version.suite.file}: case '{case.id}' lists "
                    f"'{case.missing[0]}', which is not in the repository. Add the file, or take it out of `files`."
                )
            experiment.exams.append(seating.seat(exam, "with_skill", "baseline"))
    if subject.settings.gate.metric == "composite" and any(exam.mode == "custom_only" for exam in experiment.exams):
        raise UsageError(f"{subject.path}: with `custom_only` grading, `composite` ignores the result. Gate on `task`.")
    if idle:
        experiment.notes.append(f"Left out of `task`, having nothing that both arms can earn: {', '.join(idle)}.")
    if not agent.sandboxed and any(path.startswith("scripts/") for b in seating.own for path in b.files):
        experiment.notes.append("The `inline` agent cannot run the skill's scripts. Use `builtin` to measure them.")
    if subject.previous:
        _add_previous(experiment, seating, subject.previous)
    return experiment


def _add_previous(experiment: Experiment, seating: "_Seating", previous: Version) -> None:
    """The comparison runs on the base commit's cases and graders, so that a change does not set its own exam."""
    if previous.problem:
        experiment.notes.append(f"There is no comparison with the previous version. {previous.problem}")
    if previous.problem or not previous.suite:
        return
    same = {_content(exam): exam for exam in experiment.exams}
    seating.start_suite()
    for case in previous.suite.cases:
        if previous.can_earn(case) and case.activation != "forbidden" and not case.missing:
            exam = seating.seat(Exam(f"{case.id} (base)", case, previous, False), "with_skill", "baseline", "previous")
            twin = same.pop(_content(exam), None)
            if twin:
                twin.seats["previous"] = exam.seats["previous"]
            else:
                experiment.exams.append(exam)


def _content(exam: Exam) -> str:
    return digest(exam.seats["with_skill"].key, replace(exam.case, harbor_task=None, authored={}))


class _Seating:
    def __init__(self, subject: Subject, agent: Agent, neighbours: list[Bundle]) -> None:
        self._subject = subject
        self._agent = agent
        self.own = [member.skill.bundle for member in subject.members]
        if repeated := [name for name, count in Counter(b.name for b in self.own + neighbours).items() if count > 1]:
            raise UsageError(f"{subject.path}: two of the skills are named '{repeated[0]}'. Rename one.")
        visible: dict[Arm, list[Bundle]] = {"with_skill": self.own, "baseline": []}
        if subject.previous and not subject.previous.problem:
            visible["previous"] = [subject.previous.skill.bundle]
        # In order of name, so that the skill's place in a listing says nothing.
        self._skills = {arm: tuple(sorted(own + neighbours, key=lambda b: b.name)) for arm, own in visible.items()}
        self._digests = {arm: digest(agent.identity(), skills) for arm, skills in self._skills.items()}
        self._seen: Counter[str] = Counter()

    def start_suite(self) -> None:
        self._seen.clear()

    def seat(self, exam: Exam, *arms: Arm) -> Exam:
        shared = self._assignment(exam)
        content = digest(shared)
        # Two cases with the same prompt must not share a trial, or their noise would be counted as independent.
        self._seen[content] += 1
        for arm in arms:
            key = digest(self._digests[arm], content, self._seen[content])
            exam.seats[arm] = Seat(replace(shared, skills=self._skills[arm]), key)
        return exam

    def _assignment(self, exam: Exam) -> Assignment:
        case, suite = exam.case, exam.version.suite
        # Base cases run in today's environment, which the edited skill may need.
        hosting = suite if exam.current else self._subject.members[0].suite
        listed = [f"Input files: {', '.join(case.inputs)}"] if case.inputs and self._agent.sandboxed else []
        grader = suite.grader if suite else None
        return Assignment(
            prompt="\n\n".join([case.prompt, *listed, DO_YOUR_BEST]),
            inputs=case.inputs,
            environment=hosting.environment if hosting else Environment(),
            tools=case.tools,
            tool_choice=case.tool_choice,
            params=case.params,
            grader=grader,
            grader_entry=_grader_entry(exam) if grader else {},
            harbor_task=_task_files(exam.version.skill, case.harbor_task) if case.harbor_task else {},
        )


def _grader_entry(exam: Exam) -> dict[str, object]:
    """The case as written, and under the paper's names. It does not say which arm is being graded."""
    case = exam.case
    return case.authored | {
        "id": case.id,
        "question": case.prompt,
        "ground_truth": case.reference,
        "expected_behavior": [check.text for check in case.checks],
        "expected_skill": case.expected_skill,
        "expected_script": case.expected_script,
        "evaluated_skill": exam.version.skill.name,
        "grading_mode": exam.mode,
    }


def _task_files(skill: Skill, task: Path) -> Files:
    return Skill(skill.path, task, skill.root, shared_tree=skill.tree).files
