"""Every setting, defined once. Flags, action inputs and `.aces.yml` keys are all made from these fields."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError, model_validator

from aces_ci.errors import UsageError, describe
from aces_ci.files import decode, parse_yaml
from aces_ci.record import Record

SETTINGS_FILE = ".aces.yml"


def _split(value: Any) -> Any:
    """Action inputs are text, so a list may be written with commas or one item a line."""
    if isinstance(value, str):
        return [item.strip() for item in value.replace("\n", ",").split(",") if item.strip()]
    return value


Names = Annotated[list[str], BeforeValidator(_split)]
CHANGES_NO_RESULT = object()
"""Marks a setting that stays out of digests, such as the name of the variable that holds a key."""


class Section(Record):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=lambda name: name.replace("_", "-"))

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = {str(key).replace("_", "-"): value for key, value in values.items() if value is not None}
        known = [name.replace("_", "-") for name in cls.model_fields]
        for key in sorted(values.keys() - known):
            from difflib import get_close_matches

            close = get_close_matches(key, known, n=1)
            raise ValueError(f"unknown setting '{key}'" + (f"; did you mean '{close[0]}'?" if close else ""))
        return values

    def identity(self, *sections: type["Section"]) -> dict[str, Any]:
        """Gives the values of these sections for a digest. A new setting counts unless it is marked."""
        fields = {name: field for section in sections for name, field in section.model_fields.items()}
        counted = {name for name, field in fields.items() if CHANGES_NO_RESULT not in field.metadata}
        return self.model_dump(include=counted)


class Gate(Section):
    metric: Literal["task", "composite"] = Field("task", description="The lift that gates.")
    scope: Literal["suite", "cases"] = Field("suite", description="Gate on this suite, or on cases like these.")
    edits: Literal["no-worse", "threshold"] = Field(
        "no-worse", description="What an edit must show: that it is no worse, or its lift above the threshold too."
    )
    min_recall: float = Field(
        0.5, ge=0, le=1, description="Block a skill that is confidently found for less than this share of its prompts."
    )
    max_false_triggers: float = Field(
        0.3,
        ge=0,
        le=1,
        description="Block one that is confidently loaded for more than this share of its negative prompts.",
    )


class Network(Section):
    allow: Names = Field([], description="Hosts that sandboxes may reach, as `host`, `host:port` or `*.domain`.")


class Suppression(Section):
    rule: str
    reason: str = Field(min_length=1)
    files: Names = ["**"]


class HouseRules(Section):
    author: bool = Field(False, description="Require `metadata.author`.")
    tags: bool = Field(False, description="Require `metadata.tags`.")
    license: bool = Field(False, description="Require a licence.")
    version_bump: bool = Field(False, description="Require a higher `metadata.version` on every edit.")
    sections: Names = Field([], description="Headings that every SKILL.md must have.")


class SelectionSettings(Section):
    """Which folders are skills, and where their suites are."""

    include: Names = Field([], description="Only skills whose folder matches one of these globs.")
    exclude: Names = Field([], description="Skip skills whose folder matches one of these globs.")
    evals: str | None = Field(None, description="Where suites are kept outside skills, such as `testing/{name}/evals`.")


class ScanSettings(Section):
    """What the scans ask of a skill."""

    strict: bool = Field(False, description="Make every violation of the spec an error.")
    min_structure_score: float = Field(70, ge=0, le=100, description="The structure score below which a skill blocks.")
    rubric: bool = Field(True, description="Run the LLM rubric scan when there is a key.")
    min_rubric_score: float | None = Field(None, ge=0, le=100, description="Block below this rubric score.")
    rules: dict[str, Literal["error", "warning", "note", "off", False]] = Field({}, description="Severity by rule id.")
    suppress: list[Suppression] = Field([], description="Findings to accept: `rule`, `reason` and optional `files`.")
    house_rules: HouseRules = Field(default_factory=HouseRules)


class AgentSettings(Section):
    """What runs a trial."""

    agent: Names = Field(
        ["builtin"],
        min_length=1,
        description="builtin, inline, claude-code, codex, opencode, command or harbor:NAME. Several may be given.",
    )
    agent_versions: dict[str, str] = Field({}, description="Harness versions by agent, in place of the pinned ones.")
    agent_command: str | None = Field(None, description="The shell command that the `command` agent runs.")
    environment: str = Field("docker", description="The Harbor backend that runs trials.")
    environment_options: dict[str, Any] = Field({}, description="Options for that backend, such as a cluster name.")
    sandbox_key_env: Annotated[str | None, CHANGES_NO_RESULT] = Field(
        None, description="The variable with a key that remote sandboxes may hold."
    )


class ModelSettings(Section):
    """Which models are called, where, and with what."""

    model: Names = Field(
        [], description="PROVIDER/NAME, such as openai/NAME. Several may be given. Follows the key if unset."
    )
    judge: str | None = Field(None, description="The model that grades. The first model if unset.")
    base_url: str | None = Field(None, description="Another server for the first model's provider.")
    judge_base_url: str | None = Field(None, description="Another server for the judge alone.")
    api_key_env: Annotated[str | None, CHANGES_NO_RESULT] = Field(
        None, description="The variable that holds the key for that provider."
    )
    judge_api_key_env: Annotated[str | None, CHANGES_NO_RESULT] = Field(
        None, description="The variable that holds the judge's key. `judge-base-url` gets no other."
    )
    model_params: dict[str, Any] = Field({}, description="Extra request fields for the builtin and inline agents.")
    judge_params: dict[str, Any] = Field({}, description="Extra request fields for the judge.")


class GateSettings(Section):
    """What a live run must show."""

    lift_threshold: float = Field(0.05, ge=-1, le=1, description="The lift that a skill must be shown to exceed.")
    max_rounds: int = Field(6, ge=1, le=50, description="Paired attempts at every case before giving up.")
    gate: Gate = Field(default_factory=Gate)


class RequirementSettings(Section):
    """Whether a skill must have a live verdict, and whether it can."""

    require_live: bool = Field(False, description="Block changed skills that have no live verdict.")
    live: bool = Field(True, description="Set to false, with a `reason`, for a skill that cannot be run.")
    reason: str | None = Field(None, description="Why `live` is false.")


class BudgetSettings(Section):
    """What a run may spend."""

    max_trials: int = Field(300, ge=0, description="The most agent runs to pay for.")
    max_minutes: float = Field(60, gt=0, description="The longest that a live run may take.")
    max_tokens: int | None = Field(None, ge=0, description="The most tokens to pay for.")
    max_cost: float | None = Field(None, ge=0, description="The most US dollars to spend, where prices are known.")


class CallSettings(Section):
    """How hard a provider is pressed."""

    concurrency: int | None = Field(None, ge=1, description="Trials at a time. 4 in sandboxes and 24 inline if unset.")
    model_timeout: float = Field(300, gt=0, description="Seconds that a model may stay silent during a call.")
    model_retries: int = Field(5, ge=0, description="How often a failed model call is tried again.")


class SandboxSettings(Section):
    """What a trial may use."""

    max_turns: int = Field(30, ge=1, description="Model calls that one trial may make.")
    trial_timeout: float = Field(300, gt=0, description="Seconds that one trial may take.")
    image: str = Field("python:3.12-slim", description="The base image of sandboxes.")
    build_network: Annotated[str | None, CHANGES_NO_RESULT] = Field(
        None, description="The Docker network for building sandbox images."
    )
    network: Network = Field(default_factory=Network)
    secrets: Names = Field([], description="Variables that a skill's evals may ask for. Redacted in every output.")


class NeighbourSettings(Section):
    """The other skills that every arm sees."""

    workspace_mode: Literal["isolated", "group", "both"] = Field(
        "isolated", description="Whether decoys are visible. `both` also measures the routing premium."
    )
    support: Names = Field([], description="Skills that this one relies on. Visible in every arm.")
    decoys: Names = Field([], description="Skills to compete with in group mode. The most similar ones if unset.")


class StorageSettings(Section):
    """Where a run writes."""

    output: Path | None = Field(None, description="The folder for reports and trajectories.")
    cache_dir: Path = Field(Path(".aces/cache"), description="The folder for the trial store.")


class EventSettings(Section):
    """What labels and tags mean to the action."""

    live_label: str = Field("run-live-eval", description="The label that asks for a live run.")
    waive_label: str = Field("waive-live-eval", description="The label with which a maintainer waives a live run.")
    release_tags: Names = Field(["v*"], description="Globs for the tags that are releases.")


# Pydantic lists the fields of the last base first, so the docs show these from the bottom up.
class Settings(
    EventSettings,
    StorageSettings,
    NeighbourSettings,
    SandboxSettings,
    CallSettings,
    BudgetSettings,
    RequirementSettings,
    GateSettings,
    ModelSettings,
    AgentSettings,
    ScanSettings,
    SelectionSettings,
):
    """Every section together. A stage names only the sections that it needs."""

    skills: dict[str, dict[str, Any]] = Field({}, description="Settings for the skills that match each glob.")

    _from_file: dict[str, Any] = PrivateAttr({})
    _from_flags: dict[str, Any] = PrivateAttr({})

    @model_validator(mode="after")
    def _opting_out_needs_a_reason(self) -> "Settings":
        if not self.live and not self.reason:
            raise ValueError("`live: false` needs a `reason`")
        return self

    @classmethod
    def load(cls, flags: Mapping[str, Any], file_content: bytes | None = None) -> "Settings":
        """Flags win over `.aces.yml`. A flag that is None was not given."""
        from_file = parse_yaml(decode(file_content, SETTINGS_FILE), SETTINGS_FILE) if file_content else None
        if not isinstance(from_file, dict | None):
            raise UsageError(f"{SETTINGS_FILE}: write settings as `key: value` lines.")
        from_file = from_file or {}
        if twice := [key for key in map(str, from_file) if "_" in key and key.replace("_", "-") in from_file]:
            raise UsageError(f"{SETTINGS_FILE}: '{twice[0]}' is also given with hyphens. Keep one.")
        for glob, overrides in cls._build(from_file, {}, SETTINGS_FILE).skills.items():
            where = f"{SETTINGS_FILE}: skills: {glob}"
            if shared := sorted(RUN_WIDE & {str(key).replace("-", "_") for key in overrides}):
                raise UsageError(
                    f"{where}: '{shared[0].replace('_', '-')}' applies to a whole run. Move it to the top."
                )
            cls._build(_merged(from_file, overrides), {}, where)
        return cls._build(from_file, {key: value for key, value in flags.items() if value is not None}, "Bad setting")

    @classmethod
    def from_working_directory(cls, flags: Mapping[str, Any]) -> "Settings":
        file = Path(SETTINGS_FILE)
        return cls.load(flags, file.read_bytes() if file.is_file() else None)

    @classmethod
    def _build(cls, from_file: dict[str, Any], from_flags: dict[str, Any], source: str) -> "Settings":
        try:
            settings = cls.model_validate(_merged(from_file, from_flags))
        except ValidationError as error:
            raise UsageError(f"{source}: {describe(error)}") from None
        settings._from_file, settings._from_flags = from_file, from_flags
        return settings

    def for_skill(self, path: str, moved_from: str | None = None) -> "Settings":
        """Applies the `skills:` sections that match, and lastly those of its old path. Flags still win."""
        paths = dict.fromkeys(filter(None, (path, moved_from)))
        layers = [overrides for each in paths for glob, overrides in self.skills.items() if matches([glob], each)]
        return self._build(_merged(self._from_file, *layers), self._from_flags, path) if layers else self

    def with_own(self, own: Mapping[str, Any], source: str) -> "Settings":
        """Applies what a suite's `config.yml` sets. Flags still win."""
        return self._build(_merged(self._from_file, own), self._from_flags, source) if own else self

    def with_flags(self, **flags: Any) -> "Settings":
        return self._build(self._from_file, _merged(self._from_flags, flags), "Bad setting")


RUN_WIDE = frozenset(
    {"include", "exclude", "max_trials", "max_minutes", "max_tokens", "max_cost", "concurrency", "output"}
    | {"cache_dir", "live_label", "waive_label", "release_tags", "skills", "model_retries", "model_timeout"}
)


def matches(globs: list[str], path: str) -> bool:
    """Globs are read as in `.gitignore`: a bare name matches at any depth, and a folder covers what is in it."""
    if not globs:
        return False
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines((glob.removeprefix("./") for glob in globs), backend="simple")
    return path in globs or spec.match_file(path) or spec.match_file(f"{path}/")


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            name = str(key).replace("_", "-")
            earlier = merged.get(name)
            if isinstance(value, dict) and isinstance(earlier, dict):
                value = earlier | value
            elif name == "suppress" and isinstance(value, list) and isinstance(earlier, list):
                value = earlier + value
            merged[name] = value
    return merged
