"""What a suite says beside its cases: `config.yml`, `environment/`, requirements and a custom grader."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, ValidationError

from aces_ci.errors import UsageError, describe
from aces_ci.evals.case import Environment, Grader, GradingMode
from aces_ci.evals.documents import first_file, names_in, parse, read_text, shown
from aces_ci.evals.inputs import InputReader
from aces_ci.files import File
from aces_ci.record import Record
from aces_ci.settings import Names, Settings
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.skill import Skill

GRADERS = ("grader.py", "grader.sh")
APT_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.:=~_-]*", re.IGNORECASE)
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
TaskSource = Literal["auto", "evals_json", "native_harbor"]


def _variables(value: Any) -> Any:
    if isinstance(value, list):
        return {str(name): f"${{{name}}}" for name in value}
    if isinstance(value, dict):
        return {name: str(item).lower() if isinstance(item, bool) else item for name, item in value.items()}
    return value


def _mode(value: Any) -> Any:
    return value.replace("aces_default", "default").replace("aces_", "default_") if isinstance(value, str) else value


class Section(Record):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    def unread(self, prefix: str = "") -> list[str]:
        nested = [key for name, value in self if isinstance(value, Section) for key in value.unread(f"{prefix}{name}.")]
        return [f"{prefix}{key}" for key in self.model_extra or ()] + nested


class Resources(Section):
    cpus: float = Field(Environment.cpus, gt=0, le=64)
    memory_mb: int = Field(Environment.memory_mb, ge=16, le=262_144)
    storage_mb: int = Field(Environment.storage_mb, ge=1, le=262_144)


class Harbor(Section):
    task_source: TaskSource = "auto"
    timeout_multiplier: float | None = Field(None, gt=0, le=100)
    agent_workdir: str = Field(Environment.workdir, pattern=r"^(/[\w-][\w.-]*)+/?$")
    resources: Resources = Field(default_factory=Resources)
    runtime_env: Annotated[dict[VariableName, str], BeforeValidator(_variables)] = Field(
        {}, validation_alias=AliasChoices("runtime_env", "passthrough_env")
    )
    pre_agent_setup: list[str] | str = Field([], validation_alias=AliasChoices("pre_agent_setup", "setup_commands"))


class Workspace(Section):
    mode: Literal["isolated", "group", "both"] | None = None
    include: Names = []
    decoys: Names = []


class Grading(Section):
    mode: Annotated[GradingMode | None, BeforeValidator(_mode)] = None


class Config(Section):
    schema_version: Literal[1] = 1
    harbor: Harbor = Field(default_factory=Harbor)
    skill_workspace: Workspace = Field(default_factory=Workspace)
    grading: Grading = Field(default_factory=Grading)
    trial_timeout: float | None = Field(None, gt=0, validation_alias=AliasChoices("trial-timeout", "trial_timeout"))
    max_turns: int | None = Field(None, ge=1, validation_alias=AliasChoices("max-turns", "max_turns"))


@dataclass(frozen=True)
class Surroundings:
    """Reads them for one suite."""

    skill: Skill
    folder: str
    inputs: InputReader
    warn: Callable[[str], None]

    def config(self) -> Config | None:
        if not (file := first_file(self.folder, self.skill, "config.yml", "config.yaml")):
            return None
        name = shown(file, self.skill)
        try:
            config = Config.model_validate(_without_nulls(parse(read_text(file, self.skill), name) or {}))
        except ValidationError as error:
            raise UsageError(f"{name}: {describe(error)}. Correct it, or remove it to use the default.") from None
        if unread := config.unread():
            self.warn(
                f"{name}: ignored {', '.join(unread)}. This file sets only the environment, the workspace, "
                "time limits and the grading mode; gate settings belong in .aces.yml."
            )
        return config

    def settings(self, config: Config, outer: Settings) -> dict[str, Any]:
        multiplier, workspace = config.harbor.timeout_multiplier, config.skill_workspace
        own = {
            "trial_timeout": config.trial_timeout or (multiplier and multiplier * outer.trial_timeout),
            "max_turns": config.max_turns,
            "workspace_mode": workspace.mode,
            "support": [self._neighbour(name) for name in workspace.include],
            "decoys": [self._neighbour(name) for name in workspace.decoys],
        }
        return {key: value for key, value in own.items() if value}

    def _neighbour(self, name: str) -> str:
        """A path relative to the working directory, or else the name as it was written."""
        for base in (self.skill.location, self.folder, "") if "/" in name else ():
            real, kind = self.skill.tree.locate(posixpath.join(base, name, SKILL_FILE))
            if kind == "file":
                return shown(posixpath.dirname(real), self.skill)
        return name

    def environment(self, config: Config | None) -> Environment:
        context = self._tree("environment")
        # A Dockerfile installs its own folder's requirements as it sees fit.
        own, environment = self.skill.location, f"{self.folder}/environment"
        places = [own, posixpath.join(own, "scripts"), self.folder] + ([] if "Dockerfile" in context else [environment])
        requirements = [file for place in places if (file := self._found(place, "requirements.txt"))]
        apt_files = [file for place in places if (file := self._found(place, "apt-packages.txt"))]
        servers = self._found(environment, "mcp_servers.toml")
        configured: dict[str, Any] = {}
        if config:
            harbor, setup = config.harbor, config.harbor.pre_agent_setup
            configured = {name: getattr(harbor.resources, name) for name in Resources.model_fields} | {
                "setup_commands": (setup,) if isinstance(setup, str) else tuple(setup),
                "variables": harbor.runtime_env,
                "workdir": harbor.agent_workdir.rstrip("/"),
            }
        return Environment(
            context=context,
            pip_requirements="\n".join(read_text(file, self.skill) for file in requirements),
            apt_packages=tuple(dict.fromkeys(name for file in apt_files for name in self._apt_packages(file))),
            mcp_servers=self._mcp_servers(servers) if servers else (),
            **configured,
        )

    def grader(self, config: Config | None) -> Grader | None:
        mode = config.grading.mode if config else None
        script = self._found(self.folder, *GRADERS) or self._found(f"{self.folder}/tests", *GRADERS)
        if script and mode != "default":
            own = File(read_text(script, self.skill).encode(), executable=True)
            name = posixpath.basename(script)
            files = dict(sorted((self._tree("tests") | {name: own}).items()))
            return Grader(name, files, mode or "default_plus_custom")
        if script:
            self.warn(f"{shown(script, self.skill)}: not run, because `grading.mode` is `default`.")
        elif mode not in (None, "default"):
            where = shown(self.folder, self.skill)
            raise UsageError(f"{where}: `grading.mode: {mode}` needs a grader. Add grader.py or grader.sh there.")
        return None

    def _found(self, folder: str, *names: str) -> str | None:
        return first_file(folder, self.skill, *names)

    def _tree(self, name: str) -> dict[str, File]:
        folder = f"{self.folder}/{name}"
        if not names_in(folder, self.skill):
            return {}
        try:
            tree = self.inputs.tree(name)
        except ValueError as error:
            raise UsageError(f"{shown(folder, self.skill)}: {error}.") from None
        if left_out := tree.withheld + tree.missing:
            self.warn(
                f"{shown(folder, self.skill)}: left out {', '.join(left_out)}: "
                "part of the skill or its answer key, or a link that leads nowhere in the repository."
            )
        return tree.files

    def _apt_packages(self, file: str) -> list[str]:
        names = re.sub("#.*", "", read_text(file, self.skill)).split()
        if bad := [name for name in names if not APT_PACKAGE.fullmatch(name)]:
            raise UsageError(f"{shown(file, self.skill)}: '{bad[0]}' is not a package name. List one name a line.")
        return names

    def _mcp_servers(self, file: str) -> tuple[dict[str, Any], ...]:
        servers = read_toml(file, self.skill).get("mcp_servers", [])
        if not isinstance(servers, list) or not all(map(_is_server, servers)):
            raise UsageError(
                f"{shown(file, self.skill)}: each [[mcp_servers]] table needs a `name`, and a `url` or a `command`."
            )
        return tuple({"transport": "sse" if "url" in server else "stdio"} | server for server in servers)


def read_toml(file: str, skill: Skill) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(file, skill))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{shown(file, skill)}: invalid TOML: {error}. Correct it there.") from None


def _is_server(server: Any) -> bool:
    return isinstance(server, dict) and all(
        isinstance(value, str) for value in (server.get("name"), server.get("url", server.get("command")))
    )


def _without_nulls(value: Any) -> Any:
    """A heading with nothing under it means the defaults."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value
