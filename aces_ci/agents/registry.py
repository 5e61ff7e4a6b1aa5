"""From the `agent` and `model` settings to the agents that run."""

from dataclasses import dataclass
from importlib import import_module

from aces_ci.agents.base import Agent
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.llm.client import Models
from aces_ci.llm.endpoint import NO_KEY, PROVIDERS, endpoint_for, model_names
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.settings import Settings


@dataclass(frozen=True)
class Kind:
    module: str
    class_name: str
    providers: tuple[str, ...] = ("openai", "anthropic")
    own_loop: bool = False
    """Our code calls the model. The others are programs, which get an endpoint."""


KINDS = {
    "builtin": Kind("builtin", "Builtin", tuple(PROVIDERS), own_loop=True),
    "inline": Kind("inline", "Inline", tuple(PROVIDERS), own_loop=True),
    "claude-code": Kind("claude_code", "ClaudeCode", ("anthropic",)),
    "codex": Kind("codex", "Codex", ("openai",)),
    "opencode": Kind("opencode", "OpenCode"),
    "command": Kind("command", "Command"),
}


def pairings(settings: Settings) -> list[tuple[str, str]]:
    """Each agent with each model that it can speak to."""
    for agent in settings.agent:
        if agent not in KINDS:
            raise UsageError(f"There is no agent '{agent}'. Choose from {', '.join(KINDS)}.")
    models = model_names(settings)
    if not models:
        raise CannotEvaluate(f"A live run needs a model key. {NO_KEY}")
    paired = []
    for agent in dict.fromkeys(settings.agent):
        providers = KINDS[agent].providers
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
        kind = KINDS[name]
        agent_class = getattr(import_module(f"{__package__}.{kind.module}"), kind.class_name)
        agent: Agent = agent_class(model, settings, sandboxes)
        return agent

    if models.own_model:
        if not all(name in KINDS and KINDS[name].own_loop for name in settings.agent):
            raise UsageError("A model written in Python works with the `builtin` and `inline` agents only.")
        return [build(name, models.own_model) for name in settings.agent]
    endpoints = [(name, endpoint_for(model, settings)) for name, model in pairings(settings)]
    return [build(name, models.connect(end) if KINDS[name].own_loop else end) for name, end in endpoints]
