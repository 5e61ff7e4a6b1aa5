"""Runs one Harbor trial, in a process of its own, because Harbor hands its environment's keys to sandboxes.

stdin: the `Job`, then any line to stop the agent. Closing it cancels the trial.
stdout: an empty line when the agent starts, then the `Finish`.
"""

import asyncio
import gc
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aces_ci.record import Record
from aces_ci.results.trial import ProducedFile
from aces_ci.sandbox import guest
from aces_ci.sandbox.canary import CANARY_FILE, credentials

MAX_LOG_BYTES = 64 * 2**20
GUEST = "import json, os, pathlib, pickle, sys; sys.path.append('/opt/aces'); from guest.files import Changes; "
WATCH = """home = os.path.expanduser('~'); roots = list({os.getcwd(), home, '/tmp', '/var/tmp'})
planted = pathlib.Path(home, sys.argv[1])
if os.access(home, os.W_OK): planted.parent.mkdir(exist_ok=True); print(sys.argv[2], file=planted.open('a'), flush=True)
ignored = [str(planted), '/proc', '/sys', '/dev', '/logs', '/opt/aces', '/tmp/tmux-*', '/tmp/claude-*']
pickle.dump(Changes(roots, ignored, [home + '/.*', *sys.argv[3:]]), open('/opt/aces/before', 'wb'))"""
COLLECT = """found = pickle.load(open('/opt/aces/before', 'rb')).collect(sys.argv[1])['files']
top = os.path.join(os.getcwd(), '')
print(json.dumps({path[len(top):] if path.startswith(top) else path: file for path, file in found.items()}))"""


class Access(Record):
    url: str | None
    key: str


class Job(Record):
    config: dict[str, Any]
    """Harbor's `TrialConfig`, less the way to the model."""
    from_host: Access | None = None
    from_sandbox: Access | None = None
    """The gateway, where a sandbox can reach it."""
    direct: Access | None = None
    key_variables: list[str] = []
    installed: bool = False
    variables: dict[str, str] = {}
    canary: str = ""
    unlisted: list[str] = []


class Finish(Record):
    refusal: str | None = None
    """Why no such trial can run."""
    failure: str | None = None
    agent_error: str | None = None
    stopped: bool = False
    direct: bool = False
    seconds: float = 0
    tokens: tuple[int, int, int] = (0, 0, 0)
    files: dict[str, ProducedFile] = {}
    rewards: dict[str, float] | None = None


def configure(job: Job, finish: Finish) -> tuple[Any, str]:
    """Harbor's configuration, and the key that the agent gets. Raises `ValueError`."""
    from harbor.agents.factory import AgentFactory
    from harbor.agents.installed.base import BaseInstalledAgent
    from harbor.models.agent.name import AgentName
    from harbor.models.environment_type import EnvironmentType
    from harbor.models.trial.config import TrialConfig

    name, backend = job.config["agent"]["name"], job.config["environment"]["type"]
    for noun, given, known in (("agent", name, AgentName), ("backend", backend, EnvironmentType)):
        if given not in (names := sorted(each.value for each in known)):
            raise ValueError(f"it has no {noun} '{given}'. Choose from {', '.join(names)}.")
    config, agent = TrialConfig.model_validate(job.config), AgentFactory.get_agent_class(AgentName(name))
    can = agent.capabilities
    if not (can.skills and can.atif):
        raise ValueError(f"its {name} cannot both take skills and write a trajectory. Try `--agent harbor:terminus-2`.")
    gateway = job.from_sandbox if issubclass(agent, BaseInstalledAgent) else job.from_host
    finish.direct = not (can.base_url and gateway)
    access = job.direct if finish.direct else gateway
    if access is None:
        raise ValueError(
            f"{name} on {backend} cannot reach the gateway, so its sandbox would hold a key. "
            "Make a separate key with a low spending limit, and name its variable in `sandbox-key-env`."
        )
    if can.base_url:
        config.agent.base_url, config.agent.model_api_key_name = access.url, job.key_variables[0]
    if can.native_web_tools:  # they run at the provider, past the sandbox's network rules
        config.agent.kwargs["disable_web_search"] = True
    return config, access.key


def _plain_files_only(download: Callable[..., Any]) -> Callable[..., Any]:
    """Harbor follows links that come out of a sandbox, and lets them replace what the agent logged on the host."""

    async def screened(*given: Any, **named: Any) -> None:
        source, target = (*given, *named.values())
        with tempfile.TemporaryDirectory() as scratch:
            await download(source, top := Path(scratch, "copy"))
            inside = (Path(folder, name) for folder, _, names in os.walk(scratch) for name in names)
            for file in (file for file in inside if not file.is_symlink() and file.is_file()):
                if file.stat().st_size <= MAX_LOG_BYTES and not (copy := target / file.relative_to(top)).exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(file.read_bytes())

    return screened


async def _run(job: Job, finish: Finish, stop: asyncio.Event, started: Callable[[], Any]) -> None:
    try:
        from harbor.environments.factory import EnvironmentFactory
        from harbor.trial.trial import Trial

        config, key = configure(job, finish)
        os.environ.update(dict.fromkeys(job.key_variables, key))
        EnvironmentFactory.run_preflight(config.environment.type)
        trial = await Trial.create(config)
    except (Exception, SystemExit) as error:
        finish.refusal = str(error)
        return
    sandbox, own_run = trial.agent_environment, trial.agent.run

    async def python(code: str, *arguments: str) -> str:
        result = await sandbox.exec(shlex.join(["python3", "-I", "-c", GUEST + code, *arguments]), timeout_sec=60)
        if result.return_code:
            raise RuntimeError(f"Listing the sandbox's files failed: {result.stderr or result.stdout}")
        return str(result.stdout)

    async def run(**arguments: Any) -> None:
        """However the agent ends, its files are collected and the verifier runs."""
        await sandbox.upload_dir(Path(guest.__file__).parent, "/opt/aces/guest")
        await sandbox.exec("chmod 1777 /opt/aces", user="root")
        await python(WATCH, CANARY_FILE, credentials(job.canary).decode(), f"{trial.agent.skills_dir}", *job.unlisted)
        started()
        began, attempt = asyncio.get_running_loop().time(), asyncio.create_task(own_run(**arguments))
        await asyncio.wait([attempt, asyncio.create_task(stop.wait())], return_when=asyncio.FIRST_COMPLETED)
        finish.stopped, finish.seconds = attempt.cancel(), asyncio.get_running_loop().time() - began
        (error,) = await asyncio.gather(attempt, return_exceptions=True)
        finish.agent_error = f"{type(error).__name__}: {error}" if isinstance(error, Exception) else None
        found = json.loads(await python(COLLECT, job.canary))
        finish.files = {path: ProducedFile(**file) for path, file in sorted(found.items())}
        await sandbox.empty_dirs(["/tests", "/logs/verifier"])

    trial.agent.run = run
    sandbox.download_dir, sandbox.download_file = map(_plain_files_only, (sandbox.download_dir, sandbox.download_file))
    if job.installed:
        trial.agent.install = lambda _: asyncio.sleep(0)
    with sandbox.scoped_exec_env(job.variables):
        result = await trial.run()
    if failure := result.exception_info:
        finish.failure = f"{failure.exception_type}: {failure.exception_message}"
    if used := result.agent_result:
        finish.tokens = used.n_input_tokens or 0, used.n_cache_tokens or 0, used.n_output_tokens or 0
    finish.rewards = result.verifier_result and result.verifier_result.rewards


async def _main() -> None:
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # libraries print
    reader, finish, stop = asyncio.StreamReader(limit=2**24), Finish(), asyncio.Event()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    job = Job.model_validate_json(await reader.readline())
    running = asyncio.create_task(_run(job, finish, stop, lambda: channel.write("\n")))

    async def obey() -> None:
        while await reader.readline():
            stop.set()
        running.cancel()

    await asyncio.wait([running, _obeying := asyncio.create_task(obey())], return_when=asyncio.FIRST_COMPLETED)
    await running
    channel.write(f"{finish.model_dump_json()}\n")


if __name__ == "__main__":
    gc.set_threshold(200_000)  # importing LiteLLM makes a great many objects that all stay
    asyncio.run(_main())
