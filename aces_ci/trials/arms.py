"""Builds the arms of every case, so that they differ in one thing."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from aces_ci.agents.base import Agent, TrialInput
from aces_ci.errors import UsageError
from aces_ci.evals.case import Environment
from aces_ci.files import Files
from aces_ci.record import digest
from aces_ci.results.trial import Arm
from aces_ci.skills.skill import Bundle, Skill
from aces_ci.trials.experiment import BASE_MARK, Exam, Experiment, Seat, exams_of
from aces_ci.trials.neighbours import WorkspaceMode
from aces_ci.trials.target import SkillVersion, Target

DO_YOUR_BEST = "If a skill that you expect is not available, do your best without it."


@dataclass(frozen=True)
class Conditions:
    """What a suite's `config.yml` can change."""

    agent: Agent
    neighbours: list[Skill]


def design(target: Target, workspace: WorkspaceMode, now: Conditions, before: Conditions | None = None) -> Experiment:
    """`before` is what the base commit's suite asks for. Raises `UsageError` where running would measure nothing."""
    agent = now.agent
    experiment = Experiment(target, agent.name, agent.model_name, workspace, [s.name for s in now.neighbours], [])
    seating = _Seating(target, now)
    idle = []
    for exam in exams_of(target):
        if not exam.version.can_earn(exam.case):
            idle.append(exam.id)
        if _shows_something(exam, agent):
            if exam.case.missing:
                raise UsageError(
                    f"{exam.version.suite and exam.version.suite.file}: case '{exam.case.id}' lists "
                    f"'{exam.case.missing[0]}', which is not in the repository. Add it, or take it out of `files`."
                )
            experiment.exams.append(seating.seat(exam, "with_skill", "baseline"))
    if target.settings.gate.metric == "composite" and any(exam.mode == "custom_only" for exam in experiment.exams):
        raise UsageError(f"{target.path}: with `custom_only` grading, `composite` ignores the result. Gate on `task`.")
    experiment.notes += [text for member in target.members if member.suite for text in member.suite.warnings[:3]]
    if idle:
        experiment.notes.append(f"Left out of `task`, having nothing that both arms can earn: {', '.join(idle)}.")
    own_files = (path for member in target.members for path in member.skill.bundle.files)
    if not agent.sandboxed and any(path.startswith("scripts/") for path in own_files):
        experiment.notes.append("The `inline` agent cannot run the skill's scripts. Use `builtin` to measure them.")
    if target.previous and target.previous.problem:
        experiment.notes.append(f"There is no comparison with the previous version. {target.previous.problem}")
    elif target.previous:
        _add_base_cases(experiment, before or now, target.previous)
    return experiment


def _shows_something(exam: Exam, agent: Agent) -> bool:
    """A case with no fair check still shows whether an agent that chooses its skills finds this one."""
    case = exam.case
    shows_routing = agent.sandboxed and not case.draft and (case.activation != "unlabelled" or bool(case.checks))
    return exam.version.can_earn(case) or shows_routing


def _add_base_cases(experiment: Experiment, conditions: Conditions, previous: SkillVersion) -> None:
    """An edit sits the base commit's exam too, with its graders, limits and neighbours, so it cannot set its own."""
    target = experiment.target
    seating = _Seating(target, conditions)
    current = {_content(exam): exam for exam in experiment.exams}
    twins, others = [], []
    for case in previous.suite.cases if previous.suite else ():
        exam = Exam(case.id + BASE_MARK, case, previous, current=False)
        if _shows_something(exam, conditions.agent) and not case.missing:
            compared = previous.can_earn(case) and case.activation != "forbidden"
            seating.seat(exam, "with_skill", "baseline", *(("previous",) if compared else ()))
            if twin := current.pop(_content(exam), None):
                twins.append((twin, exam))
            elif compared or case.activation == "forbidden":
                others.append(exam)
    # A change to the evals alone has nothing to regress, and is the way to retire a case or mend an environment.
    if others and previous.skill.bundle == target.members[0].skill.bundle:
        return
    for twin, exam in twins:
        twin.seats = exam.seats
    experiment.exams += others


def _content(exam: Exam) -> str:
    return digest(exam.seats["with_skill"].key, replace(exam.case, harbor_task=None, authored={}))


class _Seating:
    """Seats the cases of one suite."""

    def __init__(self, target: Target, conditions: Conditions) -> None:
        self._target = target
        self._agent = conditions.agent
        neighbours = [skill.bundle for skill in conditions.neighbours]
        own = [member.skill.bundle for member in target.members]
        if repeated := [name for name, count in Counter(b.name for b in own + neighbours).items() if count > 1]:
            raise UsageError(f"{target.path}: two of the skills are named '{repeated[0]}'. Rename one.")
        visible: dict[Arm, list[Bundle]] = {"with_skill": own, "baseline": []}
        if target.previous and not target.previous.problem:
            visible["previous"] = [target.previous.skill.bundle]
        # In order of name, so that the skill's place in a listing says nothing.
        self._skills = {arm: tuple(sorted(own + neighbours, key=lambda b: b.name)) for arm, own in visible.items()}
        self._digests = {arm: digest(self._agent.identity(), skills) for arm, skills in self._skills.items()}
        self._seen: Counter[str] = Counter()

    def seat(self, exam: Exam, *arms: Arm) -> Exam:
        as_written = self._assignment(exam)
        shared = as_written if exam.current else self._with_todays_packages(as_written)
        content = digest(shared)
        # Two cases with the same prompt must not share a trial, or their noise would be counted as independent.
        self._seen[content] += 1
        for arm in arms:
            assignment = as_written if arm == "previous" else shared
            key = digest(
                self._digests[arm], content if assignment is shared else digest(assignment), self._seen[content]
            )
            exam.seats[arm] = Seat(self._agent, replace(assignment, skills=self._skills[arm]), key)
        return exam

    def _with_todays_packages(self, assignment: TrialInput) -> TrialInput:
        """Each version has the packages that its own scripts need."""
        suite = self._target.members[0].suite
        today = suite.environment if suite else Environment()
        packages = replace(
            assignment.environment, pip_requirements=today.pip_requirements, apt_packages=today.apt_packages
        )
        return replace(assignment, environment=packages)

    def _assignment(self, exam: Exam) -> TrialInput:
        case, suite = exam.case, exam.version.suite
        listed = [f"Input files: {', '.join(case.inputs)}"] if case.inputs and self._agent.sandboxed else []
        grader = suite.grader if suite else None
        return TrialInput(
            prompt="\n\n".join([case.prompt, *listed, DO_YOUR_BEST]),
            inputs=case.inputs,
            environment=suite.environment if suite else Environment(),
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
