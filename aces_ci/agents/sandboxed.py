"""The flow that every sandboxed agent shares. An agent adds only its image layer and its `attempt`."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from aces_ci import __version__
from aces_ci.agents.base import TrialInput
from aces_ci.agents.transcript import Transcript
from aces_ci.atif import Trajectory
from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.files import File, Files
from aces_ci.llm.endpoint import Endpoint
from aces_ci.llm.gateway.clock import Clock
from aces_ci.record import digest
from aces_ci.redaction import redacted
from aces_ci.results.trial import Score, TrialOutput
from aces_ci.sandbox import grader, sidecars
from aces_ci.sandbox.box import MAX_OUTPUT_BYTES, OutOfMemory, Result, Sandbox
from aces_ci.sandbox.canary import CANARY_FILE, CANARY_VARIABLE, credentials, new_canary
from aces_ci.sandbox.compose import read_services
from aces_ci.sandbox.containers import Sandboxes, check_limits
from aces_ci.sandbox.images import HOME, Image, Layer, guest_files
from aces_ci.sandbox.proxy import Proxy
from aces_ci.sandbox.variables import expand
from aces_ci.settings import Settings
from aces_ci.skills.skill import SKILL_FILE

if TYPE_CHECKING:
    from aces_ci.llm.gateway.server import GatewaySession

SETUP_SECONDS = 120
LAST_LOG_SECONDS = 1
BY_PRODUCTS = ("*/__pycache__", "*/node_modules", "*/.git", "*/.venv", "*/site-packages", "*/.cache", f"{HOME}/.npm")


@dataclass
class Session:
    """One trial, once its sandbox is ready."""

    assignment: TrialInput
    box: Sandbox
    clock: Clock
    _settings: Settings
    _sandboxes: Sandboxes
    _stack: AsyncExitStack
    ticket: "GatewaySession | None" = None

    @property
    def mcp_servers(self) -> list[dict[str, Any]]:
        return [expand(server, self._settings) for server in self.assignment.environment.mcp_servers]

    async def open_gateway(self, endpoint: Endpoint) -> "GatewaySession":
        gateway = self._sandboxes.gateway
        self.ticket = await self._stack.enter_async_context(gateway.admit(endpoint, self._settings, self.clock))
        self.ticket.url = await self.box.listen(gateway.serve)
        return self.ticket

    async def run(
        self, command: str, *, stdin: bytes = b"", env: Mapping[str, str] | None = None, limit: int = MAX_OUTPUT_BYTES
    ) -> Result:
        """Runs a command on the trial's clock. Raises whatever kept the gateway from serving it."""
        result = await self.box.run(command, stdin=stdin, env=env, limit=limit, until=self._must_stop)
        if self.ticket and self.ticket.failure:
            raise self.ticket.failure
        return replace(result, ending=self.ticket.ending) if self.ticket and self.ticket.ending else result

    async def _must_stop(self) -> None:
        if self.ticket is None:
            return await self.clock.run_out()
        while self.clock.left > 0 and not self.ticket.over.is_set():
            await asyncio.sleep(0.1)
        # A harness that has just been refused a turn is still writing its log.
        return await asyncio.sleep(LAST_LOG_SECONDS if self.ticket.ending else 0)


class Sandboxed(ABC):
    name: str
    model_name: str
    sandboxed = True
    layer = Layer()
    skills_folder = f"{HOME}/.agents/skills"
    own_paths: tuple[str, ...] = ()
    """Globs for the agent's own state, which is not something that the trial produced."""

    def __init__(self, settings: Settings, sandboxes: Sandboxes) -> None:
        self.settings, self.sandboxes = settings, sandboxes

    @abstractmethod
    async def attempt(self, session: Session) -> TrialOutput:
        """Gives the trajectory and the ending, and the usage if it bypassed the gateway."""

    def identity(self) -> Any:
        limits = self.settings.model_dump(include={"image", "network", "secrets", "max_turns", "trial_timeout"})
        return [self.name, self.model_name, __version__, limits, digest(self.layer, guest_files())]

    async def prepare(self, assignment: TrialInput) -> None:
        await prepare_sandbox(assignment, self.settings, self.sandboxes, self.layer)

    async def run(self, assignment: TrialInput) -> TrialOutput:
        canary, proxy = new_canary(), Proxy(self.settings.network.allow)
        async with _set_up(assignment, self.settings, self.sandboxes, self.layer, proxy) as box:
            await self._stage(box, assignment, canary)
            outcome = await self._attempt(box, assignment)
            outcome.canary, outcome.blocked_requests = canary, dict(proxy.blocked)
            outcome.blocked_hosts = sorted(proxy.blocked)
            try:
                await box.stop()
                outcome.files = await box.produced(canary)
            except OutOfMemory:
                outcome.ending = "out_of_memory"
                await box.close()
                custom = await run_grader(assignment, outcome.trajectory, self.settings, self.sandboxes, self.layer)
            else:
                custom = await _grade(box, assignment, outcome.trajectory)
        outcome.custom = custom
        return redacted(outcome)

    async def _stage(self, box: Sandbox, assignment: TrialInput, canary: str) -> None:
        """Skills come after the set-up, so that it does the same in every arm."""
        planted = f"{HOME}/{CANARY_FILE}"
        files = {planted: File((await box.read(planted)).get(planted, b"") + credentials(canary))}
        for skill in assignment.skills:
            files |= {f"{self.skills_folder}/{skill.name}/{path}": file for path, file in skill.files.items()}
        await box.put(files)
        box.env.setdefault(CANARY_VARIABLE, canary)
        await box.watch([planted, *self.own_paths], [self.skills_folder, *BY_PRODUCTS])

    async def _attempt(self, box: Sandbox, assignment: TrialInput) -> TrialOutput:
        started = time.monotonic()
        async with AsyncExitStack() as stack:
            session = Session(assignment, box, Clock(self.settings.trial_timeout), self.settings, self.sandboxes, stack)
            try:
                outcome = await self.attempt(session)
            except OutOfMemory:
                transcript = Transcript(self.name, self.model_name)
                transcript.user(assignment.prompt)
                transcript.system("The sandbox ran out of memory, and the log was lost.", {"unknown_event": True})
                outcome = TrialOutput(trajectory=transcript.trajectory(), ending="out_of_memory")
        outcome.seconds = time.monotonic() - started
        outcome.usage = session.ticket.usage if session.ticket else outcome.usage
        return outcome


async def prepare_sandbox(
    assignment: TrialInput, settings: Settings, sandboxes: Sandboxes, layer: Layer = Sandboxed.layer
) -> Image:
    """Checks the environment and builds its images. Raises `CannotEvaluate`."""
    environment = assignment.environment
    check_limits(environment)
    expand([environment.variables, environment.mcp_servers], settings)
    refuse_skill_copies(assignment, environment.context, "evals/environment")
    for service in read_services(environment.context, settings):
        await sidecars.image_of(service, sandboxes, settings)
    return await (await sandboxes.images()).for_trials(environment, layer, settings)


def refuse_skill_copies(assignment: TrialInput, context: Files, shown_as: str) -> None:
    skill_texts = [skill.files.get(SKILL_FILE) for skill in assignment.skills]
    if copy := next((path for path, file in context.items() if file in skill_texts), None):
        raise CannotEvaluate(f"{shown_as}/{copy} is a copy of a skill, which the baseline would see. Remove it.")


async def run_grader(
    assignment: TrialInput,
    trajectory: Trajectory,
    settings: Settings,
    sandboxes: Sandboxes,
    layer: Layer = Sandboxed.layer,
) -> dict[str, Score]:
    """Runs the assignment's custom grader, if it has one, in a fresh sandbox that holds the inputs."""
    if assignment.grader is None:
        return {}
    async with _set_up(assignment, settings, sandboxes, layer, Proxy(settings.network.allow)) as box:
        return await _grade(box, assignment, trajectory)


async def _grade(box: Sandbox, assignment: TrialInput, trajectory: Trajectory) -> dict[str, Score]:
    if assignment.grader is None:
        return {}
    return await grader.run_in(box, assignment.grader, assignment.grader_entry, trajectory)


@asynccontextmanager
async def _set_up(
    assignment: TrialInput, settings: Settings, sandboxes: Sandboxes, layer: Layer, proxy: Proxy
) -> AsyncIterator[Sandbox]:
    """A sandbox with what every arm gets: services, variables, inputs and set-up commands."""
    environment = assignment.environment
    image = await prepare_sandbox(assignment, settings, sandboxes, layer)
    services = read_services(environment.context, settings)
    async with (
        sidecars.running(services, sandboxes, image, environment, settings) as network,
        sandboxes.box(image, environment, network=network, scratch=grader.FOLDERS if assignment.grader else ()) as box,
    ):
        await box.seed()
        url, local = await box.listen(proxy.serve), ["localhost", "127.0.0.1", *(each.name for each in services)]
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(local)}
        box.env = {"USER": "agent", "SHELL": "/bin/bash", "NODE_USE_ENV_PROXY": "1"}
        box.env |= expand(environment.variables, settings) | {"HOME": HOME, "PATH": f"{HOME}/.local/bin:{image.path}"}
        box.env |= proxies | {name.upper(): value for name, value in proxies.items()}
        await box.put({f"{environment.workdir}/{path}": file for path, file in assignment.inputs.items()})
        for command in environment.setup_commands:
            result = await box.run(command, limit=2**16, until=lambda: asyncio.sleep(SETUP_SECONDS))
            if result.exit_code:
                blocked = f" It was kept from {', '.join(sorted(proxy.blocked))}: see `network.allow`."
                raise TrialLost(
                    f"The set-up command `{command[:200]}` {result.failure}{blocked if proxy.blocked else ''}"
                )
        yield box
