"""The settings of a run: flags over a suite's own, over the file's `skills:` sections, over the rest of the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationError, model_validator

from aces_ci.errors import UsageError, describe
from aces_ci.settings import sections
from aces_ci.settings.file import SETTINGS_FILE, SettingsFile
from aces_ci.settings.globs import matches, rebased, seen_from
from aces_ci.settings.marks import HARMLESS, Harmless, Reach, reach_of
from aces_ci.settings.sections import key_of

RUN_WIDE = frozenset(
    {"include", "exclude", "max_trials", "max_minutes", "max_tokens", "max_cost", "concurrency", "output"}
    | {"cache_dir", "live_label", "waive_label", "release_tags", "skills", "model_retries", "model_timeout"}
)
BAD_FLAG = "Bad setting"


# Pydantic lists the fields of the last base first, so the docs show these from the bottom up.
class Settings(
    sections.EventSettings,
    sections.StorageSettings,
    sections.NeighbourSettings,
    sections.SandboxSettings,
    sections.CallSettings,
    sections.BudgetSettings,
    sections.RequirementSettings,
    sections.GateSettings,
    sections.ModelSettings,
    sections.AgentSettings,
    sections.ScanSettings,
    sections.SelectionSettings,
):
    """Every section together. A stage names only the sections that it needs."""

    skills: Harmless[dict[str, dict[str, Any]]] = Field({}, description="Settings for the skills that match each glob.")

    _file: SettingsFile = PrivateAttr(default_factory=SettingsFile)
    _under_flags: dict[str, Any] = PrivateAttr({})
    _flags: dict[str, Any] = PrivateAttr({})

    @model_validator(mode="after")
    def _opting_out_needs_a_reason(self) -> Self:
        if not self.live and not self.reason:
            raise ValueError("`live: false` needs a `reason`")
        return self

    @classmethod
    def load(cls, flags: Mapping[str, Any], file: SettingsFile | bytes | None = None) -> Self:
        """Puts flags over a file, or over a file's content. A flag that is None was not given.

        This obeys the file as it is. On a person's machine, go through `aces_ci.trust`.
        """
        if not isinstance(file, SettingsFile):
            file = SettingsFile.parse({SETTINGS_FILE: file or b""}, Path())
        as_written = cls._validated(file.values, file.shown)
        from_file = _from_working_directory(file.values, as_written, file.folder)
        for glob, section in as_written.skills.items():
            _check_section(file.values, section, f"{file.shown}: skills: {glob}")
        given = _merged({key: value for key, value in flags.items() if value is not None})
        return cls._layered(file, from_file, given, BAD_FLAG)

    @classmethod
    def reach(cls, name: str) -> Reach:
        reach = reach_of(cls.model_fields[name.replace("-", "_")])
        assert reach, f"`{name}` must be marked `Harmless`, or with the `Reach` that it has"
        return reach

    @property
    def file(self) -> SettingsFile:
        return self._file

    def has_flag(self, name: str) -> bool:
        """Tells whether the caller gave this setting, and not a file."""
        return key_of(name) in self._flags

    def path_from_file(self, path: str) -> str:
        """Rewrites a path that starts at the working directory to start where the file's globs do."""
        return path if self._file.folder == Path() else seen_from(self._file.folder, path)

    def for_skill(self, path: str, moved_from: str | None = None) -> Self:
        """Applies the `skills:` sections that match, and lastly those of its old path. Flags still win."""
        paths = [path] if moved_from is None or moved_from == path else [path, moved_from]
        globs = [glob for each in paths for glob in self.skills if matches([glob], self.path_from_file(each))]
        return self.for_sections(*globs)

    def for_sections(self, *globs: str) -> Self:
        """Applies these `skills:` sections, in order. Flags still win."""
        if not globs:
            return self
        layers = []
        for glob in globs:
            section = self.skills[glob]
            as_written = self._validated(_merged(self._under_flags, section), f"skills: {glob}")
            layers.append(_from_working_directory(section, as_written, self._file.folder))
        return self._layered(self._file, _merged(self._under_flags, *layers), self._flags, f"skills: {globs[-1]}")

    def with_own(self, own: Mapping[str, Any], source: str) -> Self:
        """Applies what a suite's `config.yml` sets. Flags still win."""
        if not own:
            return self
        assert all(self.reach(name) is HARMLESS for name in own), "nobody has agreed to what a suite sets"
        return self._layered(self._file, _merged(self._under_flags, own), self._flags, source)

    def with_flags(self, **flags: Any) -> Self:
        return self._layered(self._file, self._under_flags, _merged(self._flags, flags), BAD_FLAG)

    @classmethod
    def _layered(cls, file: SettingsFile, under_flags: dict[str, Any], flags: dict[str, Any], source: str) -> Self:
        settings = cls._validated(_merged(under_flags, flags), source)
        settings._file = file
        settings._under_flags = under_flags
        settings._flags = flags
        return settings

    @classmethod
    def _validated(cls, values: Mapping[str, Any], source: str) -> Self:
        try:
            return cls.model_validate(_merged(values))
        except ValidationError as error:
            raise UsageError(f"{source}: {describe(error)}") from None


def _check_section(top: Mapping[str, Any], section: Mapping[str, Any], source: str) -> None:
    for key in map(key_of, section):
        if key.replace("-", "_") in RUN_WIDE:
            raise UsageError(f"{source}: '{key}' applies to a whole run. Move it to the top.")
    Settings._validated(_merged(top, section), source)


def _from_working_directory(values: Mapping[str, Any], read: Settings, folder: Path) -> dict[str, Any]:
    """Rewrites the globs and paths of a file in `folder` to start at the working directory, as those of flags do."""
    written = _merged(values)
    if folder == Path():
        return written
    rewritten = {
        "include": [rebased(glob, folder) for glob in read.include],
        "exclude": [rebased(glob, folder) for glob in read.exclude],
        "support": [_rebased_unless_a_name(each, folder) for each in read.support],
        "decoys": [_rebased_unless_a_name(each, folder) for each in read.decoys],
        "output": folder / read.output if read.output else None,
        "cache-dir": folder / read.cache_dir,
    }
    return written | {key: value for key, value in rewritten.items() if written.get(key) is not None}


def _rebased_unless_a_name(neighbour: str, folder: Path) -> str:
    return rebased(neighbour, folder) if "/" in neighbour else neighbour


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Lays each layer over those before it. Mappings are joined, and so are suppressions."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            key = key_of(name)
            earlier = merged.get(key)
            if isinstance(value, dict) and isinstance(earlier, dict):
                value = earlier | value
            elif key == "suppress" and isinstance(value, list) and isinstance(earlier, list):
                value = earlier + value
            merged[key] = value
    return merged
