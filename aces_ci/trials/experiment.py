"""One target's cases under one agent, and the trials that they have had."""

from dataclasses import dataclass, field

from aces_ci.agents.base import Agent, TrialInput
from aces_ci.evals.case import Case, GradingMode
from aces_ci.llm.model import Model
from aces_ci.record import digest
from aces_ci.results.report import TrialSummary
from aces_ci.results.trial import Arm, Usage
from aces_ci.settings import Settings
from aces_ci.skills.skill import Skill
from aces_ci.trials.neighbours import WorkspaceMode
from aces_ci.trials.target import SkillVersion, Target

BASE_MARK = " (base)"


@dataclass(frozen=True)
class Seat:
    """One arm of one case. Its key covers everything that can affect a trial."""

    agent: Agent
    assignment: TrialInput
    key: str


@dataclass
class Exam:
    """A case, and its trials so far."""

    id: str
    case: Case
    version: SkillVersion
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

    @property
    def given(self) -> str:
        """A digest of what the suite hands to a trial, which grading again cannot make up for."""
        case, suite = self.case, self.version.suite
        surroundings = suite and (suite.environment, suite.grader)
        return digest(case.prompt, case.inputs, case.tools, case.tool_choice, case.params, surroundings)


@dataclass
class Experiment:
    """One target under one agent, model and workspace."""

    target: Target
    agent_name: str
    model_name: str
    workspace: WorkspaceMode
    neighbours: list[str]
    exams: list[Exam]
    judge: Model | None = None
    notes: list[str] = field(default_factory=list)
    rounds: int = 0
    """Whole ones only."""
    rounds_paid_for: int = 0
    """The budget has trials set aside up to this round."""
    stopped: str | None = None
    """Why it could not run or finish."""
    spent: Usage = field(default_factory=Usage)

    @property
    def settings(self) -> Settings:
        return self.target.settings

    def graded_as(self, exam: Exam, arm: Arm) -> Skill:
        """The version that an arm's trajectory is read against."""
        previous = self.target.previous
        if previous and arm == "previous":
            return previous.skill
        return exam.version.skill if exam.current else self.target.members[0].skill


def exams_of(target: Target) -> list[Exam]:
    """Every case of the target, with no arms yet."""
    return [
        Exam(f"{member.skill.name}/{case.id}" if len(target.members) > 1 else case.id, case, member)
        for member in target.members
        for case in (member.suite.cases if member.suite else ())
    ]
