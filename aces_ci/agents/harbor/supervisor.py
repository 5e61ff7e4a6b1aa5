"""Starts the worker for one trial, and stops its agent when the trial's time or turns run out."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import aces_ci
from aces_ci.agents.harbor.messages import STARTED, STOP, Finish, HarborJob
from aces_ci.errors import TrialLost
from aces_ci.llm.gateway.clock import Clock
from aces_ci.llm.gateway.server import GatewaySession
from aces_ci.sandbox.box import last_words

QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHON_DOTENV_DISABLED": "1"}
CLOSING_SECONDS = 60
# A backend also gets the variables that start with its own name.
BACKEND_PREFIXES = {
    "gke": ("GOOGLE_", "GCP_", "CLOUDSDK_", "KUBE"),
    "ec2": ("AWS_",),
    "hf-sandbox": ("HF_",),
    "ack": ("KUBE",),
    "openshift": ("KUBE",),
}


def backend_variables(backend: str, model_key: str) -> dict[str, str]:
    """Picks the variables that Harbor needs to reach a backend. A cloud may also serve the model, whose key stays."""
    return {
        name: value
        for name, value in os.environ.items()
        if _is_needed(name, backend) and value.strip() != model_key and "BEDROCK" not in name
    }


def _is_needed(name: str, backend: str) -> bool:
    if name.endswith("_PROXY") and backend != "docker":
        return True
    own_prefix = f"{backend.upper().replace('-', '_')}_"
    return name in ("PATH", "HOME") or name.startswith((own_prefix, *BACKEND_PREFIXES.get(backend, ()), "SSL_CERT_"))


async def supervise(
    job: HarborJob, folder: Path, variables: dict[str, str], session: GatewaySession, seconds: float
) -> Finish:
    """Runs the job in a worker that has only these variables. The trial's `seconds` count from the agent's start."""
    log = folder / "worker.log"
    worker = await _start(folder, log, variables)
    assert worker.stdin
    assert worker.stdout
    try:
        worker.stdin.write(f"{job.model_dump_json()}\n".encode())
        line = await worker.stdout.readline()
        if line == STARTED:
            session.clock = Clock(seconds)
            last_line = asyncio.create_task(worker.stdout.readline())
            await _wait_within_limits(last_line, session)
            session.over.set()
            if not last_line.done():
                worker.stdin.write(STOP)
            line = await last_line
    finally:
        worker.stdin.close()  # a trial that is still running then cleans up after itself
        with suppress(TimeoutError):
            await asyncio.wait_for(worker.wait(), CLOSING_SECONDS)
        with suppress(ProcessLookupError):
            worker.kill()
    if not line:
        raise TrialLost(f"Harbor crashed: {end_of(log)}")
    return Finish.model_validate_json(line)


async def _start(folder: Path, log: Path, variables: dict[str, str]) -> asyncio.subprocess.Process:
    env = {
        "DOCKER_HOST": "unix:///var/run/docker.sock",
        **variables,
        **QUIET,
        "PYTHONPATH": str(Path(aces_ci.__file__).parent.parent),
        "TMPDIR": str(folder),
        "NO_PROXY": "127.0.0.1",
    }
    command = [sys.executable, "-P", "-m", "aces_ci.agents.harbor.worker"]
    with log.open("wb") as stderr:
        return await asyncio.create_subprocess_exec(
            *command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=folder,
            env=env,
            start_new_session=True,
            limit=2**26,
        )


async def _wait_within_limits(work: asyncio.Task[bytes], session: GatewaySession) -> None:
    while not work.done() and not session.over.is_set() and session.clock.left > 0:
        await asyncio.wait([work], timeout=0.1)


def end_of(log: Path) -> str:
    return last_words(log.read_text(errors="replace")) if log.is_file() else ""
