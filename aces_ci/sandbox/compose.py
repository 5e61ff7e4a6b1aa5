"""Reads a skill's Compose file, of which only what describes a private, unprivileged service is accepted."""

import posixpath
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from aces_ci.errors import CannotEvaluate, UsageError
from aces_ci.files import Files, decode, parse_yaml
from aces_ci.sandbox.variables import expand
from aces_ci.settings import Settings

FILE_NAMES = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")
TOP_KEYS = {"services", "networks", "volumes", "version", "name"}
USED_KEYS = {"build", "command", "depends_on", "entrypoint", "environment", "expose", "healthcheck", "image", "ports"}
USED_KEYS |= {"read_only", "tmpfs", "user", "volumes", "working_dir"}
IGNORED_KEYS = {"cap_drop", "container_name", "init", "networks", "platform", "pull_policy", "restart"}
IGNORED_KEYS |= {"stop_grace_period", "stop_signal"}
MAX_SERVICES = 8
PLAIN_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True)
class Build:
    context: Files
    options: dict[str, Any]
    """As the SDK's `build` takes them."""


@dataclass(frozen=True)
class Service:
    name: str
    image: str | Build
    """A name to pull, or how to build it."""
    config: dict[str, Any]
    """As the SDK's `create_container` takes it."""
    host: dict[str, Any]
    health: list[str]
    """Empty leaves it to the image's own health check."""
    ports: tuple[int, ...]
    volumes: tuple[str, ...]


def read_services(context: Files, settings: Settings) -> list[Service]:
    """Reads the services of an environment, in the order in which they start."""
    name = next((name for name in FILE_NAMES if name in context), None)
    if name is None:
        return []
    shown_as = f"evals/environment/{name}"
    try:
        return _services(parse_yaml(decode(context[name].content, shown_as), shown_as) or {}, context, settings)
    except UsageError as error:
        raise CannotEvaluate(str(error)) from None
    except CycleError:
        raise CannotEvaluate(f"{shown_as}: `depends_on` goes in a circle. Remove one of them.") from None
    except ValueError as error:
        raise CannotEvaluate(f"{shown_as}: {error}") from None
    except (AttributeError, TypeError, LookupError):
        raise CannotEvaluate(f"{shown_as}: a value has the wrong form. `docker compose config` shows which.") from None


def _services(document: dict[str, Any], context: Files, settings: Settings) -> list[Service]:
    _only(document, TOP_KEYS, "at the top")
    written = dict(document.get("services") or {})
    _only(written.pop("main", None) or {}, {"depends_on"}, "for `main`, which is the sandbox itself")
    if len(written) > MAX_SERVICES:
        raise ValueError(f"there may be at most {MAX_SERVICES} services.")
    services = [_service(name, written[name], context, settings) for name in _start_order(written)]
    _refuse_sharing(services)
    return services


def _start_order(written: dict[str, Any]) -> list[str]:
    needs = {}
    for name, fields in written.items():
        depends_on = fields.get("depends_on") or ()
        if "service_completed_successfully" in str(depends_on):
            raise ValueError(
                "a service that runs once and exits is not supported. Use `pre_agent_setup` in config.yml."
            )
        needs[name] = set(depends_on) - {"main"}
        if unknown := needs[name] - written.keys():
            raise ValueError(f"`depends_on` names {min(unknown)}, which is not a service.")
    return list(TopologicalSorter(needs).static_order())


def _refuse_sharing(services: list[Service]) -> None:
    for port, uses in Counter(port for service in services for port in service.ports).items():
        if uses > 1:
            raise ValueError(f"two services use port {port}. They share one loopback, so give each its own port.")
    for volume, uses in Counter(volume for service in services for volume in service.volumes).items():
        if uses > 1:
            raise ValueError(f"services cannot share the volume {volume}. Copy the files into each image.")


def _service(name: str, fields: dict[str, Any], context: Files, settings: Settings) -> Service:
    _only(fields, USED_KEYS | IGNORED_KEYS, f"for the service {name}")
    if not PLAIN_NAME.fullmatch(name):
        raise ValueError(f"'{name}' cannot be a host name. Rename the service.")
    filled = {key: _filled(value, settings) for key, value in fields.items() if key not in ("build", "image")}
    return Service(
        name=name,
        image=_image(name, fields, context, settings),
        config=_container_config(filled, settings),
        host=_host_config(filled),
        health=_health(filled.get("healthcheck") or {}),
        ports=_ports(filled),
        volumes=_volumes(filled),
    )


def _image(name: str, fields: dict[str, Any], context: Files, settings: Settings) -> str | Build:
    without_secrets = settings.model_copy(update={"secrets": []})
    try:
        if fields.get("build"):
            return _build(_filled(fields["build"], without_secrets), context, without_secrets)
        if fields.get("image"):
            return str(_filled(fields["image"], without_secrets))
    except CannotEvaluate:
        raise ValueError(
            f"{name} needs a variable for its image, which no secret may enter. Write the value."
        ) from None
    raise ValueError(f"the service {name} needs an `image` or a `build`.")


def _container_config(fields: dict[str, Any], settings: Settings) -> dict[str, Any]:
    commands = {key: _words(fields[key]) for key in ("command", "entrypoint") if fields.get(key) is not None}
    texts: dict[str, str] = {key: str(fields[key]) for key in ("user", "working_dir") if key in fields}
    return {**commands, **texts, "environment": _variables(fields.get("environment"), settings)}


def _host_config(fields: dict[str, Any]) -> dict[str, Any]:
    tmpfs = fields.get("tmpfs") or []
    return {"read_only": bool(fields.get("read_only")), "tmpfs": [tmpfs] if isinstance(tmpfs, str) else _words(tmpfs)}


def _ports(fields: dict[str, Any]) -> tuple[int, ...]:
    written = [*(fields.get("expose") or []), *(fields.get("ports") or [])]
    return tuple(sorted({port for port in map(_port, written) if port}))


def _volumes(fields: dict[str, Any]) -> tuple[str, ...]:
    return tuple({volume for volume in map(_volume, fields.get("volumes") or []) if volume})


def _only(fields: dict[str, Any], allowed: set[str], where: str) -> None:
    if refused := sorted(str(key) for key in fields.keys() - allowed if not str(key).startswith("x-")):
        raise ValueError(f"`{refused[0]}` is not allowed {where}. Remove it.")


def _filled(value: Any, settings: Settings) -> Any:
    """Fills templates as `expand` does, but reads `$$` as Compose does: a plain `$`."""
    if isinstance(value, str):
        return "$".join(expand(piece, settings) for piece in value.split("$$"))
    if isinstance(value, dict):
        return {key: _filled(item, settings) for key, item in value.items()}
    return [_filled(item, settings) for item in value] if isinstance(value, list) else value


def _words(command: Any) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def _variables(written: Any, settings: Settings) -> dict[str, str]:
    """Reads variables from a mapping or a list. A name with no value asks for the secret of that name."""
    pairs = map(_name_and_value, written) if isinstance(written, list) else (written or {}).items()
    variables = {}
    for name, value in pairs:
        if value is None:
            variables[str(name)] = expand(f"${{{name}}}", settings)
        elif isinstance(value, bool):
            variables[str(name)] = str(value).lower()
        else:
            variables[str(name)] = str(value)
    return variables


def _name_and_value(item: str) -> tuple[str, str | None]:
    name, equals, value = item.partition("=")
    return name, value if equals else None


def _build(build: Any, context: Files, settings: Settings) -> Build:
    build = {"context": build} if isinstance(build, str) else build
    _only(build, {"context", "dockerfile", "args", "target"}, "under `build`")
    folder = posixpath.normpath(build.get("context", "."))
    prefix = "" if folder == "." else f"{folder}/"
    files = {path.removeprefix(prefix): file for path, file in context.items() if path.startswith(prefix)}
    dockerfile = posixpath.normpath(build.get("dockerfile", "Dockerfile"))
    if dockerfile not in files:
        raise ValueError(f"there is no {prefix}{dockerfile} in evals/environment/, where builds must stay.")
    arguments = _variables(build.get("args"), settings)
    return Build(files, {"dockerfile": dockerfile, "buildargs": arguments, "target": build.get("target")})


def _port(written: Any) -> int | None:
    """Reads the container's side of a TCP port. Nothing is published on the host."""
    if isinstance(written, dict):
        written = f"{written['target']}/{written.get('protocol', 'tcp')}"
    found = re.search(r"(?:^|:)(\d+)(?:/tcp)?$", str(written))
    return int(found[1]) if found else None


def _volume(written: Any) -> str | None:
    """Reads a volume's name. A service's own files already last exactly one trial, so no volume is made."""
    if isinstance(written, dict):
        source = written.get("source")
    elif ":" in written:
        source, _, _ = written.partition(":")
    else:
        return None
    if source and not PLAIN_NAME.fullmatch(source):
        raise ValueError(f"{source} is a host path, which cannot be mounted. Copy the files in with a `build`.")
    return source or None


def _health(check: dict[str, Any]) -> list[str]:
    test = ["NONE"] if check.get("disable") else check.get("test")
    return ["CMD-SHELL", test] if isinstance(test, str) else _words(test or [])
