"""The containers of one run: started sealed, and all removed however the run ends."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from aces_ci.errors import AcesError, CannotEvaluate
from aces_ci.evals.case import Environment
from aces_ci.llm.budget import Budget
from aces_ci.sandbox.box import Sandbox
from aces_ci.sandbox.guest.link import LEASE_SECONDS
from aces_ci.sandbox.images import GUEST_COMMAND, HOME, USER, Image, Images
from aces_ci.settings import Settings

if TYPE_CHECKING:
    from aces_ci.llm.gateway.server import Gateway
    from aces_ci.sandbox.engine import Engine

LABEL = "aces-ci.run"
MAX_PROCESSES = 1024
MAX_MEMORY_MB = 16_384
CLOSING_SECONDS = 20


def docker_problem() -> str | None:
    """Why sandboxes cannot run here, with the remedy."""
    try:
        _connect().close()
    except CannotEvaluate as problem:
        return str(problem)
    return None


def check_limits(environment: Environment) -> None:
    if not 64 <= environment.memory_mb <= MAX_MEMORY_MB or environment.storage_mb < 1 or environment.cpus < 0.01:
        raise CannotEvaluate(f"evals/config.yml: resources must be positive, and memory 64 to {MAX_MEMORY_MB:,} MB.")
    if not re.fullmatch(r"(/\w[\w .-]*)+", environment.workdir):
        raise CannotEvaluate("evals/config.yml: the working directory must be a plain absolute path like /workspace.")


def _connect(threads: int = 1) -> "Engine":
    from aces_ci.sandbox.engine import Engine

    return Engine(threads)


class Sandboxes:
    def __init__(self, settings: Settings, budget: Budget) -> None:
        self.budget = budget
        self._threads = 32 + 2 * (settings.concurrency or 0)
        self.run_id = secrets.token_hex(6)
        self._connecting = asyncio.Lock()
        self._connected: tuple[Engine, Images] | None = None
        self._alive: dict[str, asyncio.Future[Any]] = {}
        self._removals: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for name in list(self._alive):
            self._discard(name)
        if self._removals:
            await asyncio.wait(self._removals, timeout=CLOSING_SECONDS)
        if "gateway" in vars(self):
            await self.gateway.close()
        if self._connected:
            self._connected[0].close()

    @cached_property
    def gateway(self) -> "Gateway":
        from aces_ci.llm.gateway.server import Gateway

        return Gateway(self.budget)

    async def images(self) -> Images:
        return (await self._connection())[1]

    async def engine(self) -> "Engine":
        return (await self._connection())[0]

    @asynccontextmanager
    async def box(
        self,
        image: Image,
        environment: Environment,
        *,
        scratch: Sequence[str] = (),
        network: str = "none",
        hosts: Sequence[str] = (),
    ) -> AsyncIterator[Sandbox]:
        """`scratch` folders are writable too, but hold nothing produced. `hosts` are more names for loopback."""
        engine = await self.engine()
        writable = list(dict.fromkeys([environment.workdir, HOME, "/tmp", "/var/tmp", *image.volumes]))
        # Only a tmpfs can be capped in size on every storage driver.
        mount = f"rw,exec,nosuid,size={environment.storage_mb}m,uid={USER},gid={USER}"
        host = self._caps(engine, environment) | {
            "read_only": True,
            "tmpfs": dict.fromkeys([*writable, *scratch], mount),
            "network_mode": network,
            "extra_hosts": dict.fromkeys(hosts, "127.0.0.1"),
        }
        config = {"user": f"{USER}:{USER}", "entrypoint": GUEST_COMMAND, "healthcheck": {"test": ["NONE"]}}
        since = int(time.time()) - 1
        async with self._container(engine.start_attached, image, host=host, working_dir="/", **config) as started:
            name, stream = started
            streams = await asyncio.open_connection(sock=stream, limit=2**20)
            box = Sandbox(
                name, streams, environment.workdir, writable, partial(_ran_out_of_memory, engine, name, since)
            )
            try:
                yield box
            finally:
                await box.close()

    @asynccontextmanager
    async def companion(
        self,
        image: Image,
        environment: Environment,
        holder: Sandbox,
        host: Mapping[str, Any],
        config: Mapping[str, Any],
    ) -> AsyncIterator[str]:
        """A container inside `holder`'s network and process namespaces, so that it cannot outlive it."""
        engine = await self.engine()
        shared = dict.fromkeys(["network_mode", "pid_mode"], f"container:{holder.name}")
        host = {**host, **self._caps(engine, environment), **shared}
        host["ulimits"].append({"Name": "fsize", **dict.fromkeys(["Soft", "Hard"], environment.storage_mb * 2**20)})
        async with self._container(engine.start, image, host=host, **config) as (name, _):
            yield name

    def _caps(self, engine: "Engine", environment: Environment) -> dict[str, Any]:
        return {
            "mem_limit": f"{environment.memory_mb}m",
            "memswap_limit": f"{environment.memory_mb}m",
            "nano_cpus": int(min(environment.cpus, engine.info["NCPU"]) * 1e9),
            "pids_limit": MAX_PROCESSES,
            "ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
        }

    @asynccontextmanager
    async def _container(self, start: Callable[..., Any], image: Image, **config: Any) -> AsyncIterator[Any]:
        engine, name = await self.engine(), f"aces-ci-{secrets.token_hex(6)}"
        starting = engine.call(start, name, image.id, labels={LABEL: self.run_id}, **config)
        started = self._alive[name] = asyncio.ensure_future(starting)
        try:
            # A thread cannot be cancelled, so the start runs on and the removal waits for it.
            yield name, await asyncio.shield(started)
        finally:
            if not started.done():
                started.add_done_callback(_hang_up)
            self._discard(name)

    def _discard(self, name: str) -> None:
        """Removes a container in the background, while later trials run."""
        if name in self._alive:
            self._removals.add(removal := asyncio.create_task(self._remove(name, self._alive.pop(name))))
            removal.add_done_callback(self._removals.discard)

    async def _remove(self, name: str, starting: Awaitable[Any]) -> None:
        engine = await self.engine()
        with suppress(AcesError):
            await starting
        await engine.call(engine.remove, name)

    async def _connection(self) -> tuple["Engine", Images]:
        async with self._connecting:
            if not self._connected:
                engine = await asyncio.to_thread(_connect, self._threads)
                self._connected = engine, Images(engine)
                # A run that is killed between creating a container and starting it leaves one that cannot expire.
                unstarted = {"label": LABEL, "status": "created"}
                for container in await engine.call(engine.api.containers, all=True, filters=unstarted):
                    if container["Created"] < time.time() - 2 * LEASE_SECONDS:
                        await engine.call(engine.remove, container["Id"])
            return self._connected


def _hang_up(started: asyncio.Future[Any]) -> None:
    if not started.cancelled() and not started.exception() and (stream := started.result()):
        stream.close()


async def _ran_out_of_memory(engine: "Engine", name: str, since: int) -> bool:
    """The container has removed itself, so only the engine's events can tell."""
    try:
        filters = {"container": name, "event": "oom"}
        events = await engine.call(engine.api.events, since=since, until=int(time.time()) + 2, filters=filters)
        return bool(await engine.call(list, events))
    except AcesError:
        return False
