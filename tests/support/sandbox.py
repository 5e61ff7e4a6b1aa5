"""Trials of the builtin agent in which the model makes the calls that a test lists."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager

from aces_ci.agents.base import TrialInput
from aces_ci.agents.builtin import Builtin
from aces_ci.files import File
from aces_ci.llm.budget import Budget
from aces_ci.llm.model import Reply, ToolUse
from aces_ci.sandbox.containers import LABEL, Sandboxes
from aces_ci.settings import Settings
from aces_ci.skills.skill import Bundle


class Moves:
    """Each move is a bash command, a (tool, arguments) pair, a `Reply`, or an async function that gives one."""

    name = "moves"

    def __init__(self, *moves):
        self.moves, self.requests = moves, []

    async def complete(self, request):
        self.requests.append(request)
        turn = sum(message.role == "assistant" for message in request.messages)
        move = self.moves[turn] if turn < len(self.moves) else Reply("Done.")
        move = await move() if callable(move) else move
        move = ("bash", {"command": move}) if isinstance(move, str) else move
        return move if isinstance(move, Reply) else Reply("", (ToolUse(f"call_{turn}", *move),))


def files(contents):
    return {path: File(text.encode(), executable=text.startswith("#!")) for path, text in contents.items()}


def bundle(name="sums", description="Adds numbers.", **more):
    return Bundle(name, description, files({"SKILL.md": f"# {name}\n\nAdd them up.\n", **more}))


@asynccontextmanager
async def builtin(model, **flags):
    settings = Settings.load({"build_network": "host", **flags})
    async with Sandboxes(settings, Budget(settings)) as sandboxes:
        yield Builtin(model, settings, sandboxes)


def trial(*moves, model=None, flags=None, **trial_input):
    async def run():
        async with builtin(model or Moves(*moves), **(flags or {})) as agent:
            given = TrialInput("Do the task.", **trial_input)
            await agent.prepare(given)
            return await agent.run(given)

    return asyncio.run(run())


def build_the_default_image():
    """Spares the tests that do not set `build-network` from building it with no route out."""

    async def build():
        async with builtin(Moves()) as agent:
            await agent.prepare(TrialInput(""))

    asyncio.run(build())


def results(output):
    return [result for step in output.trajectory.steps if step.observation for result in step.observation.results]


def outputs(output):
    return [result.content.strip() for result in results(output)]


def docker(*arguments):
    return subprocess.run(["docker", *arguments], check=True, capture_output=True, text=True).stdout


def labelled(label):
    return docker("ps", "-aq", "--filter", f"label={label}").split()


def containers(run_id):
    return labelled(f"{LABEL}={run_id}")


def wait_until_gone(label):
    for _ in range(200):
        if not labelled(label):
            return True
        time.sleep(0.1)
    return False
