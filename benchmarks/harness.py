"""Times eight Claude Code trials, four at a time, with an instant model, against bare Docker calls and Harbor.

Needs Docker and Compose on Linux, and the `harbor` extra. From the repository's root: python -m benchmarks.harness
"""

import asyncio
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import docker

from aces_ci.agents.base import TrialInput
from aces_ci.agents.harbor.supervisor import QUIET
from aces_ci.agents.harbor.task import write_files
from aces_ci.agents.harnesses import claude_code
from aces_ci.agents.sandboxed import prepare_sandbox
from aces_ci.atif import Trajectory
from aces_ci.llm.budget import Budget
from aces_ci.llm.endpoint import Endpoint
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import HOME, USER, archive
from aces_ci.settings import Settings
from aces_ci.skills.discovery import load_skill
from tests.support.files import write
from tests.support.live import EXAMPLES

TRIALS, AT_ONCE, RUNS = 8, 4, 3
MOST_TIMES_BARE, LEAST_TIMES_FASTER = 1.5, 5
MODEL = "claude-sonnet-4-6"
SETTINGS = Settings(build_network="host", concurrency=AT_ONCE)
PROMPT, ANSWER = "What are the check digits of ticket `QX-1042`?", "6577"
SKILL = load_skill(EXAMPLES / "ticket-check-digit").bundle
ASSIGNMENT = TrialInput(PROMPT, skills=(SKILL,))


@contextmanager
def model_on_a_network(client: docker.DockerClient) -> Iterator[tuple[str, str]]:
    """The name of an internal network, and the URL of a scripted model that its containers and this host reach."""
    network = client.networks.create(f"aces-ci-benchmark-{time.time_ns()}", internal=True)
    try:
        host = network.attrs["IPAM"]["Config"][0]["Gateway"]
        program = [sys.executable, "-m", "tests.support.model_server", "--host", host]
        with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield network.name, server.stdout.readline().strip()
            finally:
                server.terminate()
    finally:
        network.remove()


def agent_for(url: str, sandboxes: Sandboxes) -> claude_code.ClaudeCode:
    return claude_code.ClaudeCode(Endpoint("anthropic", MODEL, url, "dummy"), SETTINGS, sandboxes)


async def built_image(url: str) -> str:
    async with Sandboxes(SETTINGS, Budget(SETTINGS)) as sandboxes:
        return (await prepare_sandbox(ASSIGNMENT, SETTINGS, sandboxes, agent_for(url, sandboxes).layer)).id


async def through_aces(url: str) -> list[str]:
    """Includes connecting, starting the gateway, parsing logs, collecting files and removing the containers."""
    async with Sandboxes(SETTINGS, Budget(SETTINGS)) as sandboxes:
        agent, slots = agent_for(url, sandboxes), asyncio.Semaphore(AT_ONCE)
        await agent.prepare(ASSIGNMENT)

        async def trial() -> str:
            async with slots:
                return (await agent.run(ASSIGNMENT)).trajectory.answer

        return await asyncio.gather(*(trial() for _ in range(TRIALS)))


def through_bare_docker(client: docker.DockerClient, image: str, network: str, url: str) -> list[str]:
    """The same image, flags and switches: start, copy the skill in, run, remove."""
    message = json.dumps({"type": "user", "message": {"role": "user", "content": PROMPT}})
    command = f"echo {shlex.quote(message)} | {shlex.join(['/opt/harness/claude', *claude_code.ARGUMENTS])}"
    variables = {"HOME": HOME, "ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_MODEL": MODEL}
    files = archive({f".claude/skills/{SKILL.name}/{path}": file for path, file in SKILL.files.items()})

    def trial(_: int) -> str:
        options = {"network": network, "user": USER, "working_dir": "/workspace", "tmpfs": {HOME: f"uid={USER}"}}
        container = client.containers.run(image, ["sleep", "600"], detach=True, **options)
        try:
            container.put_archive("/workspace", files)
            output = container.exec_run(["bash", "-c", command], environment=claude_code.SWITCHES | variables).output
            return json.loads(output.splitlines()[-1])["result"]
        finally:
            container.remove(force=True)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(trial, range(TRIALS)))


def through_harbor(image: str, network: str, url: str) -> list[str]:
    """`harbor run` as it comes, with the agent already in the image and no verifier. Its own process has no network."""
    main = {"networks": [network], "environment": {"PATH": "/opt/harness:/usr/local/bin:/usr/bin:/bin"}}
    compose = {"services": {"main": main}, "networks": {network: {"external": True}}}
    task = {
        "instruction.md": PROMPT,
        "task.toml": f'[environment]\ndocker_image = "{image}"\nworkdir = "/workspace"',
        "environment/docker-compose.yaml": json.dumps(compose),
    }
    variables = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "HOME", "DOCKER_"))}
    variables |= QUIET | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
    harbor = ["unshare", "--net", "--map-root-user", Path(sys.executable).with_name("harbor"), "run"]
    flags = f"-p task -a claude-code -m anthropic/{MODEL} -k {TRIALS} -n {AT_ONCE} -o jobs --disable-verification -y"
    with tempfile.TemporaryDirectory() as name:
        write((folder := Path(name)) / "task", task)
        write_files(skill := folder / SKILL.name, SKILL.files)
        command = [*harbor, *flags.split(), "--skill", skill]
        subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, check=True)
        logs = folder.glob("jobs/*/*/agent/trajectory.json")
        return [Trajectory.model_validate_json(log.read_bytes()).answer for log in logs]


def main() -> None:
    client = docker.from_env()
    with model_on_a_network(client) as (network, url):
        image = asyncio.run(built_image(url))
        ways = {
            "aces-ci": lambda: asyncio.run(through_aces(url)),
            "bare Docker": lambda: through_bare_docker(client, image, network, url),
            "Harbor": lambda: through_harbor(image, network, url),
        }
        seconds: dict[str, list[float]] = {name: [] for name in ways}
        # Taking turns spreads the machine's noise over every way.
        for _ in range(RUNS):
            for name, way in ways.items():
                started = time.monotonic()
                answers = way()
                seconds[name].append(time.monotonic() - started)
                if sum(ANSWER in answer for answer in answers) != TRIALS:
                    sys.exit(f"{name} did not use the skill in every trial: {answers}")
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    for name, each in seconds.items():
        print(f"{name:12} {medians[name]:6.2f} s   ({min(each):.2f} to {max(each):.2f} in {RUNS} runs)")
    ratio = medians["aces-ci"] / medians["bare Docker"]
    verdict = "met" if ratio <= MOST_TIMES_BARE else "MISSED"
    print(f"aces-ci / bare Docker {ratio:.2f}   target {MOST_TIMES_BARE} {verdict}")
    ratio = medians["Harbor"] / medians["aces-ci"]
    verdict = "met" if ratio >= LEAST_TIMES_FASTER else "MISSED"
    print(f"Harbor / aces-ci      {ratio:.2f}   target {LEAST_TIMES_FASTER} {verdict}")


if __name__ == "__main__":
    main()
