"""Runs one trial of any agent against a stand-in model."""

import asyncio
import os
import re
from pathlib import Path

from aces_ci.agents.base import TrialInput
from aces_ci.agents.registry import HARNESSES, agent_for
from aces_ci.files import File
from aces_ci.llm.budget import Budget
from aces_ci.llm.client import Models
from aces_ci.llm.endpoint import Endpoint
from aces_ci.llm.model import Reply, ToolUse
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.settings import Settings
from aces_ci.skills.skill import Bundle
from tests.support.model_server import ModelServer

FULL_RUN = bool(os.environ.get("ACES_TESTS_FULL"))
"""Repeats with every harness and model id what is otherwise tested with a few."""
KEY = "key-that-stays-outside"
SMALL_CLI = f"python3 - <<'END'\n{Path(__file__).with_name('small_cli.py').read_text()}END"
USUAL_MODELS = {"anthropic": "anthropic/claude-sonnet-4-6", "openai": "openai/gpt-5.5"}
AGENTS = {
    **{name: (name, "openai/gpt-5.5") for name in ("inline", "builtin", "command")},
    **{name: (name, USUAL_MODELS[harness.spec.providers[0]]) for name, harness in HARNESSES.items()},
    "codex-javascript": ("codex", "openai/gpt-6.2-sol"),
    "opencode": ("opencode", "openai/gpt-5.5"),
    "opencode-messages": ("opencode", "anthropic/claude-sonnet-4-6"),
}
"""The agent and the model that each name stands for in tests."""


class Moves:
    """A model that makes the given moves: text, `(tool, arguments)`, a `Reply`, or a function that gives one.

    A conversation whose latest user message is a key of `delegated` gets those moves instead.
    """

    name = "moves"

    def __init__(self, *moves, delegated=None):
        self._moves, self._delegated = moves, delegated or {}
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        moves, made = self._moves, 0
        for message in request.messages:
            made += message.role == "assistant"
            if message.role == "user" and message.text.strip() in self._delegated:
                moves, made = self._delegated[message.text.strip()], 0
        move = moves[min(made, len(moves) - 1)]
        move = move(request) if callable(move) else move
        if isinstance(move, Reply):
            return move
        return Reply(move) if isinstance(move, str) else Reply("", (ToolUse(f"call_{len(self.requests)}", *move),))


def run_the_script(request):
    """The move that runs scripts/sum.sh of the skill that has just been loaded."""
    folder = re.search(r"Base directory[^:]*: (\S+)", request.messages[-1].text)[1]
    return "bash", {"command": f"sh {folder}/scripts/sum.sh"}


def bundle(name, body="Be brief.", frontmatter="", files=None):
    text = f"---\nname: {name}\ndescription: About {name}.\n{frontmatter}---\n\n{body}\n"
    contents = {"SKILL.md": text, **(files or {})}
    return Bundle(name, f"About {name}.", {path: File(content.encode()) for path, content in contents.items()})


def run_trial(agent, model, prompt="Go.", *, fault=None, settings=None, model_name=None, **fields):
    name, usual_model = AGENTS[agent]
    provider, _, model_id = (model_name or usual_model).partition("/")
    settings = Settings(**{"build_network": "host", "agent_command": SMALL_CLI, "model_retries": 0, **(settings or {})})
    trial_input = TrialInput(prompt, **fields)

    async def run(url):
        endpoint = Endpoint(provider, model_id, url if provider == "anthropic" else f"{url}/v1", KEY)
        budget = Budget(settings)
        async with Models(settings, budget) as models, Sandboxes(settings, budget) as sandboxes:
            made = agent_for(name, endpoint, settings, models, sandboxes)
            await made.prepare(trial_input)
            return await made.run(trial_input)

    with ModelServer(model, fault=fault, key=KEY) as server:
        return asyncio.run(run(server.url))


def unknown_events(trajectory):
    return [step.message for step in trajectory.steps if "unknown_event" in (step.extra or {})]


def calls(trajectory):
    """Each tool call with its result, subagents' included."""
    found = []
    for each in (trajectory, *(trajectory.subagent_trajectories or ())):
        for step in each.steps:
            results = {result.source_call_id: result for result in step.observation.results} if step.observation else {}
            found += [(call, results.get(call.tool_call_id)) for call in step.tool_calls or ()]
    return found


def commands(trajectory):
    """The result of each shell command, by its text."""
    found = {call.arguments.get("command") or call.arguments.get("cmd"): result for call, result in calls(trajectory)}
    return {command: result for command, result in found.items() if command}
