"""Reads a Harbor task as untrusted input, and gives the private copy that Harbor may see."""

import re
import tomllib
from dataclasses import dataclass, replace
from typing import Any

from aces_ci.agents.harbor.task import RESOURCES, as_toml, dockerfile_in, network_policy, resources_of, under
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.evals.case import Environment
from aces_ci.files import File, Files, decode
from aces_ci.sandbox.compose import FILE_NAMES
from aces_ci.sandbox.containers import check_limits
from aces_ci.sandbox.images import DEFAULT_DOCKERFILE, RUNTIME, Layer
from aces_ci.sandbox.variables import expand
from aces_ci.settings import Settings

FROM = re.compile(r"^[ \t]*FROM[ \t]+(?!\S+ import )(?:.*\\\n)*.*$", re.IGNORECASE | re.MULTILINE)

TomlTable = dict[str, Any]


@dataclass(frozen=True)
class ScreenedTask:
    """A task without what would let it choose its own network, or read or set the variables of Harbor's process."""

    config: TomlTable
    environment: Environment
    """With its variables filled in."""
    tests: Files
    headers: dict[str, str]
    """Harbor takes MCP credentials only from variables of its own process."""
    allow: list[str]
    seconds: float

    def files(self, prompt: str, on_docker: bool) -> Files:
        """Gives the task's folder. On Docker, docker_backend.py closes the network and supplies the image."""
        files = {"instruction.md": File(prompt.encode()), **under("tests", self.tests)}
        if on_docker:
            where: TomlTable = {"docker_image": "see-overlay"}
        else:
            where = network_policy(self.allow)
            files |= under("environment", self.environment.context)
        config = self.config | {"environment": self.config["environment"] | where}
        return files | {"task.toml": as_toml(config)}


def screen(task: Files, layer: Layer, settings: Settings) -> ScreenedTask:
    """Keeps what is safe in a task, and adds the agent's layer to its image. Raises `CannotEvaluate`."""
    try:
        written = tomllib.loads(decode(task["task.toml"].content, "task.toml"))
        _refuse_unsupported(task, written)
        return _screen(task, written, layer, settings)
    except (UsageError, ValueError) as error:
        raise CannotEvaluate(str(error)) from None
    except (AttributeError, TypeError):
        raise CannotEvaluate("a value in its task.toml has the wrong form.") from None


def _refuse_unsupported(task: Files, written: TomlTable) -> None:
    sandbox = written.get("environment", {})
    verifier = written.get("verifier", {})
    separate = "environment" in verifier or verifier.get("environment_mode") == "separate"
    if separate or written.get("steps") or "trajectory.json" in task or sandbox.get("os", "linux").lower() != "linux":
        raise ValueError("a separate verifier environment, steps, a trajectory.json and Windows are not supported.")
    if sandbox.get("gpus") or sandbox.get("tpu"):
        raise ValueError("its task.toml asks for a GPU or a TPU, which trials do not get. Remove that, or the task.")


def _screen(task: Files, written: TomlTable, layer: Layer, settings: Settings) -> ScreenedTask:
    sandbox, agent, verifier = (written.get(name, {}) for name in ("environment", "agent", "verifier"))
    environment = _environment(_inside("environment", task), sandbox, layer)
    servers = [_with_own_variables(server) for server in expand(sandbox.get("mcp_servers", []), settings)]
    servers, headers = _headers_as_variables(servers)
    variables = expand(sandbox.get("env", {}), settings)
    verifier_variables = expand(verifier.get("env", {}), settings)
    if any("${" in value for value in [*variables.values(), *verifier_variables.values(), *headers.values()]):
        raise ValueError("a variable in its task.toml holds a template that is nested or malformed. Write ${NAME}.")
    seconds = agent.get("timeout_sec", settings.trial_timeout)
    if not seconds > 0:
        raise ValueError("the agent's `timeout_sec` in its task.toml must be above 0.")
    is_closed = sandbox.get("network_mode") == "no-network" or sandbox.get("allow_internet") is False
    config = {
        "agent": _only(agent, "user"),
        "verifier": {**_only(verifier, "user", "timeout_sec"), "env": verifier_variables},
        "environment": {
            **_only(sandbox, "workdir", "skills_dir", "healthcheck", "build_timeout_sec"),
            **resources_of(environment),
            "mcp_servers": servers,
        },
    }
    return ScreenedTask(
        config=config,
        environment=replace(environment, variables=variables),
        tests=_inside("tests", task),
        headers=headers,
        allow=[] if is_closed else settings.network.allow,
        seconds=seconds,
    )


def _environment(context: Files, sandbox: TomlTable, layer: Layer) -> Environment:
    dockerfile = _with_layer(_written_dockerfile(context, sandbox), layer)
    environment = Environment(context | {"Dockerfile": File(dockerfile.encode())}, **_only(sandbox, *RESOURCES))
    check_limits(environment)
    return environment


def _written_dockerfile(context: Files, sandbox: TomlTable) -> str:
    """Gives the task's Dockerfile, or one that does what Harbor does with a `docker_image`."""
    own = dockerfile_in(context)
    if not sandbox.get("docker_image"):
        return own
    steps = [f"FROM {sandbox['docker_image']}"]
    if "workdir" in sandbox:
        steps.append(f"WORKDIR {sandbox['workdir']}")
    if context and not own and context.keys().isdisjoint(FILE_NAMES):
        steps.append("COPY . ./")
    return "\n".join(steps)


def _with_layer(dockerfile: str, layer: Layer) -> str:
    """Installs the agent right after the last FROM, where the steps are cached for every task on that image."""
    stages = list(FROM.finditer(dockerfile))
    if not stages:
        raise ValueError("it needs an environment/Dockerfile with a FROM line, or a `docker_image` in task.toml.")
    start, end = stages[0].start(), stages[-1].end()
    if len(stages) == 1 and dockerfile.startswith(DEFAULT_DOCKERFILE):
        end = len(DEFAULT_DOCKERFILE)  # every agent shares that layer
    parts = [dockerfile[:start], layer.stages, dockerfile[start:end], RUNTIME, layer.steps, dockerfile[end:]]
    return "\n".join(parts).lstrip()


def _with_own_variables(server: TomlTable) -> TomlTable:
    """Starts an MCP server through `env`, since Harbor would drop its variables."""
    if not (server.get("env") and server.get("command")):
        return server
    assignments = [f"{name}={value}" for name, value in server["env"].items()]
    rest = {key: value for key, value in server.items() if key != "env"}
    return rest | {"command": "env", "args": [*assignments, server["command"], *server.get("args", [])]}


def _headers_as_variables(servers: list[TomlTable]) -> tuple[list[TomlTable], dict[str, str]]:
    """Replaces each header's value with a template, and gives the variables that fill those."""
    variables: dict[str, str] = {}
    templated = []
    for server in servers:
        headers = {}
        for name, value in server.get("headers", {}).items():
            variable = f"ACES_HEADER_{len(variables)}"
            variables[variable] = value
            headers[name] = f"${{{variable}}}"
        templated.append(server | {"headers": headers} if headers else server)
    return templated, variables


def _inside(folder: str, task: Files) -> Files:
    prefix = f"{folder}/"
    return {path.removeprefix(prefix): file for path, file in task.items() if path.startswith(prefix)}


def _only(table: TomlTable, *keys: str) -> TomlTable:
    return {key: table[key] for key in keys if key in table}
