"""Seals Harbor's Docker backend.

Compose never reads a task's own Compose file or variables. Harbor's container joins the namespaces of one of our
sandboxes, so it has only loopback, with the gateway, the proxy and the sidecars on it, and cannot outlive the run.
"""

import asyncio
import json
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from aces_ci.errors import CannotEvaluate
from aces_ci.evals.case import Environment
from aces_ci.sandbox import sidecars
from aces_ci.sandbox.box import Handler
from aces_ci.sandbox.compose import read_services
from aces_ci.sandbox.containers import LABEL, MAX_PROCESSES, Sandboxes
from aces_ci.sandbox.images import Image, Layer
from aces_ci.settings import Settings

OVERLAY = "overlay.json"


class TrialImages(NamedTuple):
    task: Image
    holder: Image
    """Of the sandbox that holds the task's namespaces."""


@cache
def _has_compose() -> bool:
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0


async def prepare(environment: Environment, settings: Settings, sandboxes: Sandboxes) -> TrialImages:
    """Checks that Compose is there, and builds every image that a trial needs."""
    services = read_services(environment.context, settings)
    if not await asyncio.to_thread(_has_compose):
        raise CannotEvaluate("Harbor needs `docker compose`. Install the Docker CLI and its Compose v2 plugin.")
    for service in services:
        await sidecars.image_of(service, sandboxes, settings)
    images = await sandboxes.images()
    return TrialImages(
        task=await images.built(environment.context, "the Harbor task's environment/Dockerfile", settings),
        holder=await images.for_trials(Environment(), Layer(), settings),
    )


@asynccontextmanager
async def sealed(
    name: str, folder: Path, environment: Environment, proxy: Handler, settings: Settings, sandboxes: Sandboxes
) -> AsyncIterator[str]:
    """Writes the Compose overlay into the folder, and gives the gateway's URL inside the sandbox."""
    images = await prepare(environment, settings, sandboxes)
    services = read_services(environment.context, settings)
    engine = await sandboxes.engine()
    async with (
        sidecars.running(services, sandboxes, images.holder, environment, settings) as network,
        sandboxes.box(images.holder, Environment(), network=network) as holder,
    ):
        proxy_url = await holder.listen(proxy)
        main = {
            "image": images.task.id,
            "container_name": name,
            "labels": {LABEL: sandboxes.run_id},
            "network_mode": network if services else f"container:{holder.name}",
            "pid": f"container:{holder.name}",
            "environment": _variables(environment, proxy_url, [service.name for service in services]),
            **_limits(environment, engine.processors),
        }
        (folder / OVERLAY).write_text(json.dumps({"services": {"main": main}}))
        try:
            yield await holder.listen(sandboxes.gateway.serve)
        finally:
            await engine.call(engine.remove, name)


def _variables(environment: Environment, proxy_url: str, services: list[str]) -> dict[str, str]:
    """Gives the sandbox's variables, escaped so that Compose fills none of them."""
    # Compose would take unset proxies from the user's Docker settings, which may hold a password.
    proxies = dict.fromkeys(["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"], proxy_url)
    proxies["no_proxy"] = ",".join(["localhost", "127.0.0.1", *services])
    variables = {"NODE_USE_ENV_PROXY": "1", **environment.variables, **proxies}
    variables |= {name.upper(): value for name, value in proxies.items()}
    return {name: value.replace("$", "$$") for name, value in variables.items()}


def _limits(environment: Environment, processors: int) -> dict[str, Any]:
    return {
        "cap_drop": ["ALL"],
        "cap_add": [*sidecars.CAPABILITIES, "KILL"],
        "security_opt": ["no-new-privileges"],
        "cpus": min(environment.cpus, processors),
        "pids_limit": MAX_PROCESSES,
        "ulimits": {"core": 0, "fsize": environment.storage_mb * 2**20},
        "logging": {"driver": "none"},
        "stop_signal": "SIGKILL",
    }
