"""Seals Harbor's Docker backend.

Compose never reads a task's own Compose file or variables. Harbor's container joins the namespaces of one of our
sandboxes, so it has only loopback, with the gateway, the proxy and the sidecars on it, and cannot outlive the run.
"""

import asyncio
import json
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from aces_ci.errors import CannotEvaluate
from aces_ci.evals.case import Environment
from aces_ci.sandbox import sidecars
from aces_ci.sandbox.box import Handler
from aces_ci.sandbox.compose import read_services
from aces_ci.sandbox.containers import LABEL, MAX_PROCESSES, Sandboxes
from aces_ci.sandbox.images import Image, Layer
from aces_ci.settings import Settings

OVERLAY = "overlay.json"


@cache
def _has_compose() -> bool:
    return subprocess.run("docker compose version", shell=True, capture_output=True).returncode == 0


async def prepare(environment: Environment, settings: Settings, sandboxes: Sandboxes) -> tuple[Image, Image]:
    """The task's image, and that of the sandbox which holds its namespaces."""
    services = read_services(environment.context, settings)
    if not await asyncio.to_thread(_has_compose):
        raise CannotEvaluate("Harbor needs `docker compose`. Install the Docker CLI and its Compose v2 plugin.")
    for service in services:
        await sidecars.image_of(service, sandboxes, settings)
    images = await sandboxes.images()
    own = await images.built(environment.context, "the Harbor task's environment/Dockerfile", settings)
    return own, await images.for_trials(Environment(), Layer(), settings)


@asynccontextmanager
async def sealed(
    name: str, folder: Path, environment: Environment, proxy: Handler, settings: Settings, sandboxes: Sandboxes
) -> AsyncIterator[str]:
    """Writes the Compose overlay into the folder, and gives the gateway's URL inside the sandbox."""
    image, plain = await prepare(environment, settings, sandboxes)
    services, engine = read_services(environment.context, settings), await sandboxes.engine()
    async with (
        sidecars.running(services, sandboxes, plain, environment, settings) as network,
        sandboxes.box(plain, Environment(), network=network) as holder,
    ):
        url, local = await holder.listen(proxy), ["localhost", "127.0.0.1", *(each.name for each in services)]
        # Compose would fill the unset ones from the user's Docker settings, which may hold a password.
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"], url)
        proxies["no_proxy"] = ",".join(local)
        variables = {"NODE_USE_ENV_PROXY": "1"} | environment.variables | proxies
        variables |= {key.upper(): value for key, value in proxies.items()}
        main = {
            "image": image.id,
            "container_name": name,
            "labels": {LABEL: sandboxes.run_id},
            "network_mode": network if services else f"container:{holder.name}",
            "pid": f"container:{holder.name}",
            "environment": {key: value.replace("$", "$$") for key, value in variables.items()},
            "cap_drop": ["ALL"],
            "cap_add": [*sidecars.CAPABILITIES, "KILL"],
            "security_opt": ["no-new-privileges"],
            "cpus": min(environment.cpus, engine.processors),
            "pids_limit": MAX_PROCESSES,
            "ulimits": {"core": 0, "fsize": environment.storage_mb * 2**20},
            "logging": {"driver": "none"},
            "stop_signal": "SIGKILL",
        }
        (folder / OVERLAY).write_text(json.dumps({"services": {"main": main}}))
        try:
            yield await holder.listen(sandboxes.gateway.serve)
        finally:
            await engine.call(engine.remove, name)
