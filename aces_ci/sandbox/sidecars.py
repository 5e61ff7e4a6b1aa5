"""Mock services, private to one trial.

They and the sandbox join the network namespace of a holder container that has only loopback. With no bridge there is
no address on which the host could be reached, and no network to leave behind.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from aces_ci.errors import TrialLost
from aces_ci.evals.case import Environment
from aces_ci.sandbox.box import Sandbox
from aces_ci.sandbox.compose import Service
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import Image
from aces_ci.sandbox.variables import expand
from aces_ci.settings import Settings

READY_SECONDS = 120
# What the usual images need to take a low port and then drop from root to a user of their own.
CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID", "NET_BIND_SERVICE"]


async def image_of(service: Service, sandboxes: Sandboxes, settings: Settings) -> Image:
    images = await sandboxes.images()
    if service.image:
        return await images.pulled(service.image)
    return await images.built(service.context, f"the service {service.name}", settings, **service.build_options)


@asynccontextmanager
async def running(
    services: Sequence[Service], sandboxes: Sandboxes, image: Image, environment: Environment, settings: Settings
) -> AsyncIterator[str]:
    """Gives the network for the sandbox to join, once every service is ready."""
    if not services:
        yield "none"
        return
    async with AsyncExitStack() as stack:
        mcp_urls = [urlsplit(server.get("url") or "") for server in expand(environment.mcp_servers, settings)]
        names = [service.name for service in services]
        holder = await stack.enter_async_context(sandboxes.box(image, environment, hosts=names))
        for service in services:
            host = service.host | {"cap_add": CAPABILITIES}
            ports = [*service.ports, *(url.port or 80 for url in mcp_urls if url.hostname == service.name.lower())]
            # The engine would run a first check only after its interval, often 30 s, so they are run from here.
            config = service.config | {"healthcheck": {"test": ["NONE"]}}
            own = await image_of(service, sandboxes, settings)
            name = await stack.enter_async_context(sandboxes.companion(own, environment, holder, host, config))
            await _wait_until_ready(
                replace(service, health=service.health or own.health, ports=tuple(ports)), name, holder, sandboxes
            )
        yield f"container:{holder.name}"


async def _wait_until_ready(service: Service, name: str, holder: Sandbox, sandboxes: Sandboxes) -> None:
    """By its health check, or else by one of its ports."""
    engine, health = await sandboxes.engine(), service.health

    async def ready() -> bool:
        if health[:1] not in (["CMD"], ["CMD-SHELL"]):
            await engine.call(engine.api.inspect_container, name)
            probes = [f": </dev/tcp/127.0.0.1/{port}" for port in service.ports]
            return (await holder.run(" || ".join(probes))).exit_code == 0
        command = ["/bin/sh", "-c", *health[1:]] if health[0] == "CMD-SHELL" else health[1:]
        check = await engine.call(engine.api.exec_create, name, command)
        await engine.call(engine.api.exec_start, check, detach=True)
        while (state := await engine.call(engine.api.exec_inspect, check))["ExitCode"] is None or state["Running"]:
            await asyncio.sleep(0.05)
        return bool(state["ExitCode"] == 0)

    try:
        async with asyncio.timeout(READY_SECONDS):
            while not await ready():
                await asyncio.sleep(0.1)
    except TimeoutError:
        raise TrialLost(f"The service {service.name} was not ready within {READY_SECONDS} s.") from None
    except TrialLost as problem:
        raise TrialLost(f"The service {service.name} stopped before it was ready. {problem}") from None
