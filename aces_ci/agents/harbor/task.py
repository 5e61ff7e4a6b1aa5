"""Harbor tasks: making one from a case, and reading one as untrusted input."""

import json
import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from aces_ci.agents.base import TrialInput
from aces_ci.agents.harbor import verifier as own_verifier
from aces_ci.agents.harnesses.codex import toml_pairs
from aces_ci.agents.sandboxed import SETUP_SECONDS
from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.evals.case import Check, Environment
from aces_ci.files import File, Files, decode, write_atomically
from aces_ci.sandbox import grader
from aces_ci.sandbox.compose import FILE_NAMES
from aces_ci.sandbox.containers import check_limits
from aces_ci.sandbox.images import APT_INSTALL, PIP_INSTALL, RUNTIME, Layer
from aces_ci.sandbox.variables import expand
from aces_ci.settings import Settings

FROM = re.compile(r"^[ \t]*FROM[ \t]+(?!\S+ import )(?:.*\\\n)*.*$", re.IGNORECASE | re.MULTILINE)
RESOURCES = ("cpus", "memory_mb", "storage_mb")


def task_for(assignment: TrialInput, settings: Settings, checks: Sequence[Check] = (), whole: bool = True) -> Files:
    """The verifier decides `checks` and runs the custom grader. `whole` says that there is nothing else to grade."""
    if assignment.harbor_task:
        return assignment.harbor_task
    environment, own = assignment.environment, assignment.grader
    context = {FILE_NAMES[0] if path in FILE_NAMES else path: file for path, file in environment.context.items()}
    context |= {f".aces/inputs/{path}": file for path, file in assignment.inputs.items()}
    steps = [_dockerfile(context) or f"FROM {settings.image}", RUNTIME]
    if environment.apt_packages:
        steps.append(f"RUN {APT_INSTALL} -- {shlex.join(environment.apt_packages)}")
    if environment.pip_requirements.strip():
        context[".aces/requirements.txt"] = File(environment.pip_requirements.encode())
        steps += ["COPY .aces/requirements.txt /opt/", f"RUN {PIP_INSTALL}"]
    steps += ["ENTRYPOINT []", f"WORKDIR {environment.workdir}", "COPY .aces/inputs ./" if assignment.inputs else ""]
    context["Dockerfile"] = File("\n".join(steps).encode())
    # The health check is the one command that Harbor runs before the skills arrive.
    setup = [shlex.join(["bash", "-c", command]) for command in environment.setup_commands]
    ready = {"command": " && ".join([*setup, f"touch {own_verifier.STARTED}"]), "retries": 1}
    servers = [{"transport": "http" if "url" in each else "stdio"} | each for each in environment.mcp_servers]
    config = {
        "agent": {"timeout_sec": settings.trial_timeout},
        "verifier": {"timeout_sec": grader.GRADER_SECONDS},
        "environment": {name: getattr(environment, name) for name in RESOURCES}
        | network_policy(settings.network.allow)
        | {"env": environment.variables, "mcp_servers": servers}
        | {"healthcheck": ready | {"timeout_sec": SETUP_SECONDS * max(1, len(setup))}},
    }
    plan = {"checks": [{"type": check.type, **check.arguments} for check in checks], "whole": whole, "grader": None}
    if own:
        command, alone = own.command, own.mode == "custom_only"
        plan["grader"] = {"command": command, "env": grader.PATHS, "reserved": sorted(grader.RESERVED), "alone": alone}
    tests = (own.files if own else {}) | {
        "entry.json": File(to_json(assignment.grader_entry)),
        "plan.json": File(json.dumps(plan).encode()),
        "aces_verifier.py": File(Path(own_verifier.__file__).read_bytes()),
        "test.sh": File(b"#!/bin/bash\nexec python3 -I /tests/aces_verifier.py\n", executable=True),
    }
    folders = {"environment": context, "tests": tests}
    return {"instruction.md": File(assignment.prompt.encode()), "task.toml": as_toml(config)} | {
        f"{folder}/{path}": file for folder, files in folders.items() for path, file in files.items()
    }


def write_files(folder: Path, files: Files) -> None:
    for path, file in files.items():
        write_atomically(folder / path, file.content)
        (folder / path).chmod(0o755 if file.executable else 0o644)


def network_policy(allow: list[str]) -> dict[str, Any]:
    return {"network_mode": "allowlist", "allowed_hosts": allow} if allow else {"network_mode": "no-network"}


def as_toml(config: dict[str, Any]) -> File:
    def lines(name: str, table: dict[str, Any]) -> list[str]:
        servers = table.get("mcp_servers") or []
        pairs = toml_pairs({key: value for key, value in table.items() if key != "mcp_servers"})
        return [f"[{name}]", *pairs, "", *(line for each in servers for line in lines(f"[{name}.mcp_servers]", each))]

    return File("\n".join(line for name, table in config.items() for line in lines(name, table)).encode())


@dataclass(frozen=True)
class Screened:
    """A task without what would let it choose its own network, or read or set the variables of Harbor's process."""

    config: dict[str, Any]
    environment: Environment
    """With its variables filled in."""
    headers: dict[str, str]
    """Harbor takes MCP credentials only from variables of its own process."""
    allow: list[str]
    seconds: float


def screen(task: Files, layer: Layer, settings: Settings) -> Screened:
    try:
        return _screen(task, tomllib.loads(decode(task["task.toml"].content, "task.toml")), layer, settings)
    except (UsageError, ValueError) as error:
        raise CannotEvaluate(str(error)) from None
    except (AttributeError, TypeError):
        raise CannotEvaluate("a value in its task.toml has the wrong form.") from None


def _screen(task: Files, written: dict[str, Any], layer: Layer, settings: Settings) -> Screened:
    own, agent, verifier = (written.get(name, {}) for name in ("environment", "agent", "verifier"))
    separate = "environment" in verifier or verifier.get("environment_mode") == "separate"
    if separate or written.get("steps") or "trajectory.json" in task or own.get("os", "linux").lower() != "linux":
        raise ValueError("a separate verifier environment, steps, a trajectory.json and Windows are not supported.")
    context = {path.partition("/")[2]: file for path, file in task.items() if path.startswith("environment/")}
    text = _dockerfile(context)
    if image := own.get("docker_image"):
        loose = context and not text and context.keys().isdisjoint(FILE_NAMES)
        text = f"FROM {image}\n{'COPY . ./' * bool(loose)}"
        text = text.replace("\n", f"\nWORKDIR {own['workdir']}\n", 1) if "workdir" in own else text
    if not (stages := list(FROM.finditer(text))):
        raise ValueError("it needs an environment/Dockerfile with a FROM line, or a `docker_image` in task.toml.")
    # A closed sandbox can install nothing. Right after FROM, these steps are cached for every task on that image.
    first, last = stages[0].start(), stages[-1].end()
    text = "\n".join([text[:first], layer.stages, text[first:last], RUNTIME, layer.steps, text[last:]]).lstrip()
    limits = {name: own[name] for name in RESOURCES if name in own}
    environment = Environment(context | {"Dockerfile": File(text.encode())}, **limits)
    check_limits(environment)
    headers: dict[str, str] = {}
    servers = expand(own.get("mcp_servers", []), settings)
    for server in servers:
        for name, value in server.get("headers", {}).items():
            server["headers"][name] = f"${{ACES_HEADER_{len(headers)}}}"
            headers[f"ACES_HEADER_{len(headers)}"] = value
    variables, for_verifier = (expand(table.get("env", {}), settings) for table in (own, verifier))
    if any("${" in value for value in [*variables.values(), *for_verifier.values(), *headers.values()]):
        raise ValueError("a variable in its task.toml holds a template that is nested or malformed. Write ${NAME}.")
    config = {
        "agent": _only(agent, "user"),
        "verifier": _only(verifier, "user", "timeout_sec") | {"env": for_verifier},
        "environment": _only(own, "workdir", "skills_dir", "healthcheck", "build_timeout_sec")
        | {name: getattr(environment, name) for name in RESOURCES}
        | {"mcp_servers": servers},
    }
    closed = own.get("network_mode") == "no-network" or own.get("allow_internet") is False
    if not (seconds := agent.get("timeout_sec", settings.trial_timeout)) > 0:
        raise ValueError("the agent's `timeout_sec` in its task.toml must be above 0.")
    allow = [] if closed else settings.network.allow
    return Screened(config, replace(environment, variables=variables), headers, allow, seconds)


def _only(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: table[key] for key in keys if key in table}


def _dockerfile(context: Files) -> str:
    return decode(context["Dockerfile"].content, "environment/Dockerfile") if "Dockerfile" in context else ""
