"""From the `agent` and `model` settings to the agents that run."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast

from aces_ci.agents.base import Agent, TrialInput
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.llm.client import Models
from aces_ci.llm.endpoint import NO_KEY, PROVIDERS, Endpoint, endpoint_for, model_names
from aces_ci.results.trial import TrialOutput
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.settings import Settings


@dataclass(frozen=True)
class Kind:
    module: str
    class_name: str
    providers: tuple[str, ...] = ("openai", "anthropic")
    own_loop: bool = False
    """Our code calls the model. The others are programs, which get an endpoint."""
    in_harbor: bool = False
    """Harbor has an agent of the same name."""


KINDS = {
    "builtin": Kind("builtin", "Builtin", tuple(PROVIDERS), own_loop=True),
    "inline": Kind("inline", "Inline", tuple(PROVIDERS), own_loop=True),
    "claude-code": Kind("harnesses.claude_code", "ClaudeCode", ("anthropic",), in_harbor=True),
    "codex": Kind("harnesses.codex", "Codex", ("openai",), in_harbor=True),
    "opencode": Kind("harnesses.opencode", "OpenCode", in_harbor=True),
    "command": Kind("harnesses.command", "Command"),
}
HARBOR = "harbor:"
USE_HARBOR = "Use `--agent harbor:terminus-2`, claude-code, codex or opencode."


class WithTasks:
    """One of our agents. It cannot run a Harbor task, so it hands those to its twin in Harbor, or stops."""

    def __init__(self, own: Agent, twin: Agent | None) -> None:
        self.name, self.model_name, self.sandboxed = own.name, own.model_name, own.sandboxed
        self._own, self._twin = own, twin

    def identity(self) -> Any:
        return self._own.identity()

    async def prepare(self, assignment: TrialInput) -> None:
        await self._for(assignment).prepare(assignment)

    async def run(self, assignment: TrialInput) -> TrialOutput:
        return await self._for(assignment).run(assignment)

    def _for(self, assignment: TrialInput) -> Agent:
        if agent := self._twin if assignment.harbor_task else self._own:
            return agent
        raise CannotEvaluate(f"The {self.name} agent cannot run the tasks in evals/harbor/. {USE_HARBOR}")


def _kind(agent: str) -> Kind:
    name = agent.removeprefix(HARBOR)
    if name in KINDS and (name == agent or KINDS[name].in_harbor):
        return KINDS[name]
    if name == agent:
        raise UsageError(f"There is no agent '{agent}'. Choose from {', '.join(KINDS)} and {HARBOR}NAME.")
    return Kind("", "", in_harbor=True)


def pairings(settings: Settings) -> list[tuple[str, str]]:
    """Each agent with each model that it can speak to."""
    for agent in settings.agent:
        if not _kind(agent).in_harbor and settings.environment != "docker":
            raise UsageError(f"The {agent} agent cannot use `environment: {settings.environment}`. {USE_HARBOR}")
    models = model_names(settings)
    if not models:
        raise CannotEvaluate(f"A live run needs a model key. {NO_KEY}")
    paired = []
    for agent in dict.fromkeys(settings.agent):
        providers = _kind(agent).providers
        usable = [model for model in dict.fromkeys(models) if model.partition("/")[0] in providers]
        if not usable:
            raise UsageError(
                f"{agent} needs a model from {' or '.join(providers)}: set `model` to {providers[0]}/NAME."
            )
        # With two keys and no model named, running both defaults would double the bill unasked.
        paired += [(agent, model) for model in (usable if settings.model else usable[:1])]
    if unused := [model for model in settings.model if model not in {model for _, model in paired}]:
        raise UsageError(f"None of the agents can use {unused[0]}. Remove it, or add an agent that can.")
    return paired


def agents_for(settings: Settings, models: Models, sandboxes: Sandboxes) -> list[Agent]:
    def build(name: str, model: object) -> Agent:
        kind, own = _kind(name), None
        if kind.module:
            own = getattr(import_module(f"{__package__}.{kind.module}"), kind.class_name)(model, settings, sandboxes)
        if own and not kind.in_harbor:
            return WithTasks(own, None)
        from aces_ci.agents.harbor.agent import Harbor

        twin = Harbor(name, cast(Endpoint, model), settings, sandboxes, own)
        return WithTasks(own, twin) if own and name in KINDS and settings.environment == "docker" else twin

    if models.own_model:
        if not all(_kind(name).own_loop for name in settings.agent) or settings.environment != "docker":
            raise UsageError("A model written in Python works with the `builtin` and `inline` agents only, on Docker.")
        return [build(name, models.own_model) for name in settings.agent]
    endpoints = [(name, endpoint_for(model, settings)) for name, model in pairings(settings)]
    return [build(name, models.connect(end) if _kind(name).own_loop else end) for name, end in endpoints]
