"""One reading of a trajectory, which every metric shares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from aces_ci.atif import Step, ToolCall, Trajectory, text_of
from aces_ci.evals.tools import BOOKKEEPING
from aces_ci.grading.actions import Action, action_for

# How Claude Code and Codex hand over a skill's text, for trajectories that other tools converted.
SKILL_MESSAGE = re.compile(
    r"\s*(?:Base directory for this skill: \S*?(?P<folder>[^/\s]+)/?\s|<skill>\s*<name>(?P<name>[^<]+)</name>)"
)


@dataclass(frozen=True, eq=False)
class Said:
    step: int
    speaker: Literal["agent", "user"]
    text: str


@dataclass(frozen=True)
class Activity:
    timeline: list[Said | Action]
    """What followed the request. Subagents come last."""
    actions: list[Action]
    answer: Said | None
    inline: bool
    """The agent had no choice about loading skills."""
    guessed: bool
    """The steps were guessed from a plain log."""

    @property
    def agent_messages(self) -> list[Said]:
        return _agent_messages(self.timeline)


def read_activity(trajectory: Trajectory) -> Activity:
    own = list(_timeline(trajectory.steps))
    timeline = own + [entry for subagent in trajectory.subagents() for entry in _timeline(subagent.steps)]
    extra = trajectory.extra or {}
    return Activity(
        timeline,
        actions=[entry for entry in timeline if isinstance(entry, Action)],
        answer=next(reversed(_agent_messages(own)), None),
        inline=extra.get("skill_delivery") == "inline",
        guessed=extra.get("converted_from") == "text",
    )


def _agent_messages(timeline: list[Said | Action]) -> list[Said]:
    return [entry for entry in timeline if isinstance(entry, Said) and entry.speaker == "agent"]


def _timeline(steps: list[Step]) -> Iterator[Said | Action]:
    started = False
    for step in steps:
        text = text_of(step.message)
        started |= step.source == "agent"
        if name := _delivered_skill(step, text):
            yield Action(step.step_id, "Skill", {}, "load", name, text, failed=False, injected=True)
        elif text and started and step.source != "system":
            yield Said(step.step_id, step.source, text)
        yield from _actions(step)


def _actions(step: Step) -> Iterator[Action]:
    typed = [str(call.arguments["keystrokes"]).rstrip("\n") for call in step.calls if "keystrokes" in call.arguments]
    if typed:
        # Terminus records one screen for a whole batch of keystrokes.
        batch = ToolCall(tool_call_id="", function_name="bash", arguments={"keystrokes": "\n".join(typed)})
        yield action_for(step.step_id, batch, step.results)
    for call in step.calls:
        if call.function_name not in BOOKKEEPING and "keystrokes" not in call.arguments:
            own = [result for result in step.results if result.source_call_id in (call.tool_call_id, None)]
            yield action_for(step.step_id, call, own)


def _delivered_skill(step: Step, text: str) -> str | None:
    if name := (step.extra or {}).get("loads_skill"):
        return str(name)
    if step.source != "agent" and (match := SKILL_MESSAGE.match(text)):
        return match["folder"] or match["name"]
    return None
