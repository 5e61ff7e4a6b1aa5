"""What the log parsers share: reading JSON lines that a trial could have spoiled, and building ATIF from them."""

import json
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from aces_ci.agents.transcript import totals
from aces_ci.atif import AgentInfo, Metrics, Observation, ObservationResult, Step, ToolCall, Trajectory
from aces_ci.llm.prices import priced
from aces_ci.results.trial import Ending, Usage

UNKNOWN_EVENT_CHARACTERS = 2_000

Event = dict[str, Any]


class Thread:
    """The steps of the agent, or of one subagent."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._turns: dict[str, Step] = {}
        self._callers: dict[str, Step] = {}

    def add(self, source: str, message: str, **fields: Any) -> Step:
        step = Step.model_validate({"step_id": len(self.steps) + 1, "source": source, "message": message, **fields})
        self.steps.append(step)
        return step

    def turn(self, key: str, timestamp: str | None = None) -> Step:
        """The step for one model call, which logs spread over several events."""
        if key not in self._turns:
            time = timestamp and datetime.fromisoformat(timestamp).isoformat()
            self._turns[key] = self.add("agent", "", timestamp=time)
        return self._turns[key]

    def call(self, step: Step, call_id: str, name: str, arguments: Any, extra: Event | None = None) -> None:
        arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
        call = ToolCall(tool_call_id=call_id, function_name=name, arguments=arguments, extra=extra)
        step.tool_calls = [*(step.tool_calls or ()), call]
        self._callers[call_id] = step

    def result(self, call_id: str, content: str, *, is_error: bool = False, exit_code: int | None = None) -> None:
        step = self._callers[call_id]
        extra = {"is_error": is_error or bool(exit_code)} | ({} if exit_code is None else {"exit_code": exit_code})
        step.observation = step.observation or Observation(results=[])
        step.observation.results.append(ObservationResult(source_call_id=call_id, content=content, extra=extra))

    def inject(self, skill: str, text: str) -> None:
        call_id = f"injected-{len(self.steps)}"
        self.call(self.add("agent", ""), call_id, "Skill", {"skill": skill}, {"injected": True})
        self.result(call_id, text)


class Log:
    def __init__(self, prompt: str, model_name: str) -> None:
        self.model_name = model_name
        self.main = Thread()
        self.main.add("user", prompt)
        self.subagents: dict[str, Thread] = defaultdict(Thread)
        self.version = "unknown"
        self.ending: Ending | None = None
        """None while the log does not show that the harness came to an end."""
        self.error: str | None = None
        """Why a model call failed. Running out of turns or context shows up here too."""
        self.fault: str | None = None
        """What kept the agent from a fair try, however it ended. Follows the harness's name."""

    def read(self, lines: str, understand: Callable[[Event], bool]) -> None:
        """A line that `understand` declines, or that lacks the expected shape, becomes an unknown event."""
        for line in filter(str.strip, lines.split("\n")):
            try:
                known = understand(decoded(line))
            except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, OSError, RecursionError):
                known = False
            if not known:
                self.main.add("system", line[:UNKNOWN_EVENT_CHARACTERS], extra={"unknown_event": True})

    def meter(self, step: Step, input_tokens: int, cached_tokens: int, output_tokens: int) -> None:
        cost = priced(self.model_name, input_tokens, cached_tokens, output_tokens).cost_usd
        step.metrics = Metrics(
            prompt_tokens=input_tokens, cached_tokens=cached_tokens, completion_tokens=output_tokens, cost_usd=cost
        )

    def trajectory(self, agent_name: str, usage: Usage) -> Trajectory:
        """`usage` is the gateway's count, which covers the calls that a harness leaves out of its log."""
        agent = AgentInfo(name=agent_name, version=self.version, model_name=self.model_name)
        subagents = [
            Trajectory(trajectory_id=name, agent=agent, steps=thread.steps)
            for name, thread in self.subagents.items()
            if thread.steps
        ]
        steps = self.main.steps
        return Trajectory(
            agent=agent, steps=steps, final_metrics=totals(usage, steps), subagent_trajectories=subagents or None
        )


def decoded(text: str) -> Any:
    """JSON that can be written out again: JavaScript cuts long outputs in the middle of a surrogate pair."""
    return from_json(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))


def joined(earlier: Any, text: str) -> str:
    return "\n\n".join(filter(None, [earlier, text]))


def plain(content: Any) -> str:
    """The text of a string, or of a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] if "text" in block else f"[{block['type']}]" for block in content)
    return str(content or "")
