"""Builds the ATIF trajectory of an agent whose loop is ours."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from aces_ci import __version__
from aces_ci.atif import (
    AgentInfo,
    Extra,
    FinalMetrics,
    Metrics,
    Observation,
    ObservationResult,
    Step,
    ToolCall,
    Trajectory,
)
from aces_ci.llm.model import Reply
from aces_ci.results.trial import Usage


class Transcript:
    def __init__(self, agent_name: str, model_name: str) -> None:
        self._agent = AgentInfo(name=agent_name, version=__version__, model_name=model_name)
        self._steps: list[Step] = []
        self.usage = Usage()

    def system(self, text: str, extra: Extra = None) -> None:
        self._add(source="system", message=text, extra=extra)

    def user(self, text: str) -> None:
        self._add(source="user", message=text)

    def agent(self, reply: Reply) -> None:
        usage = reply.usage
        self.usage += usage
        calls = [
            ToolCall(tool_call_id=use.id, function_name=use.name, arguments=use.arguments) for use in reply.tool_uses
        ]
        metrics = Metrics(
            prompt_tokens=usage.input_tokens,
            completion_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            cost_usd=usage.cost_usd,
        )
        self._add(source="agent", message=reply.text, tool_calls=calls or None, metrics=metrics)

    def result(self, call_id: str, content: str, extra: Extra = None) -> None:
        """The result of a call in the latest agent step."""
        step = self._steps[-1]
        step.observation = step.observation or Observation(results=[])
        step.observation.results.append(ObservationResult(source_call_id=call_id, content=content, extra=extra))

    def trajectory(self, extra: Extra = None) -> Trajectory:
        return Trajectory(
            agent=self._agent, steps=self._steps, final_metrics=totals(self.usage, self._steps), extra=extra
        )

    def _add(self, **fields: Any) -> None:
        self._steps.append(Step(step_id=len(self._steps) + 1, timestamp=datetime.now(UTC).isoformat(), **fields))


def totals(usage: Usage, steps: Sequence[Step]) -> FinalMetrics:
    return FinalMetrics(
        total_prompt_tokens=usage.input_tokens,
        total_completion_tokens=usage.output_tokens,
        total_cached_tokens=usage.cached_tokens,
        total_cost_usd=usage.cost_usd,
        total_steps=len(steps),
    )
