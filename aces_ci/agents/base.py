"""What an agent is."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from aces_ci.evals.case import Environment, Grader
from aces_ci.files import Files
from aces_ci.llm.model import Tool
from aces_ci.results.trial import TrialOutput
from aces_ci.skills.skill import Bundle


@dataclass(frozen=True)
class TrialInput:
    """Everything that one trial is given. Its digest keys the store, and the arms differ only in `skills`."""

    prompt: str
    inputs: Files = field(default_factory=dict)
    skills: tuple[Bundle, ...] = ()
    environment: Environment = field(default_factory=Environment)
    tools: tuple[Tool, ...] = ()
    """Offered and recorded, never run."""
    tool_choice: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    grader: Grader | None = None
    grader_entry: dict[str, Any] = field(default_factory=dict)
    """The grader's `entry.json`. It enters the sandbox only after the agent has gone."""
    harbor_task: Files = field(default_factory=dict)


class Agent(Protocol):
    name: str
    model_name: str
    sandboxed: bool

    def identity(self) -> Any:
        """Plain data for whatever outside the assignment can affect a trial: versions, endpoint, image, limits."""
        ...

    async def prepare(self, assignment: TrialInput) -> None:
        """Makes sure that trials like this one can run, building an image if need be. Raises `CannotEvaluate`."""
        ...

    async def run(self, assignment: TrialInput) -> TrialOutput:
        """Raises `TrialLost` for a failure of ours. What the trial brings on itself is an `TrialOutput`."""
        ...
