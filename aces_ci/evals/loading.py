"""Loads a skill's suite."""

from aces_ci.errors import UsageError
from aces_ci.evals.case import Suite
from aces_ci.evals.case_reader import CaseReader
from aces_ci.evals.documents import SuitePaths, has_suite, holds_cases, locate, read_cases
from aces_ci.evals.environment import EnvironmentReader
from aces_ci.evals.fields import Fields
from aces_ci.evals.formats.base import WrittenCase
from aces_ci.evals.formats.registry import CHECK_KEYS
from aces_ci.evals.formats.triggers import TRIGGER_FILE, TRIGGER_LISTS
from aces_ci.evals.harbor_tasks import with_harbor_tasks
from aces_ci.evals.inputs import InputReader
from aces_ci.evals.suite_changes import eval_changes as eval_changes
from aces_ci.evals.suite_config import own_settings, read_config
from aces_ci.evals.suite_files import names_in, real_path, shown
from aces_ci.settings import SandboxSettings
from aces_ci.skills.skill import Skill

MAX_CASES = 1_000
HEADER_KEYS = frozenset({"$schema", "skill_name", "skill", "schema_version", "version", "defaults"})


def load_suite(skill: Skill, settings: SandboxSettings) -> Suite | None:
    """Gives None for a skill with no cases. Raises `UsageError`, with the file, the case and the fix, for a mistake."""
    if not has_suite(skill):
        return None
    paths = locate(skill)
    name = shown(paths.files[0] if len(paths.files) == 1 else paths.folder, skill)
    written = read_cases(paths.files, skill)
    if len(written) > MAX_CASES:
        raise UsageError(f"{name}: it has {len(written):,} cases, and a suite may have {MAX_CASES:,}. Keep the best.")

    config, config_warnings = read_config(paths.folder, skill)
    inputs = InputReader(skill, paths.folder, paths.files)
    around = EnvironmentReader(skill, paths.folder, inputs, config)
    environment, environment_warnings = around.environment()
    cases, case_warnings = CaseReader(skill, written, inputs, environment.workdir).read_all()
    cases, task_warnings = with_harbor_tasks(cases, f"{paths.folder}/harbor", config.harbor.task_source, skill)
    if not cases:
        return None
    grader, grader_warnings = around.grader()
    header = _unread_header(written)
    return Suite(
        file=name,
        cases=tuple(cases),
        environment=environment,
        grader=grader,
        settings=own_settings(config, paths.folder, skill, settings),
        warnings=(
            *_warnings_about_unread(name, header, paths, skill),
            *config_warnings,
            *environment_warnings,
            *case_warnings,
            *task_warnings,
            *grader_warnings,
        ),
        ignored_fields=tuple(header),
        lfs_pointers=around.lfs_pointers(environment, grader),
        sources=tuple(sorted({*inputs.sources, *(real_path(file, skill) for file in paths.files)})),
    )


def _unread_header(written: list[WrittenCase]) -> Fields:
    return {key: value for case in written for key, value in case.header.items() if key not in HEADER_KEYS}


def _warnings_about_unread(name: str, header: Fields, paths: SuitePaths, skill: Skill) -> list[str]:
    """Names what looks like cases or checks, but is not part of the suite."""
    unread = []
    for key, value in header.items():
        if holds_cases(value) or (value and key in (*TRIGGER_LISTS, *CHECK_KEYS)):
            unread.append(f"`{key}`")
    for file in names_in(paths.folder, skill):
        if TRIGGER_FILE.fullmatch(file) and f"{paths.folder}/{file}" not in paths.files:
            unread.append(file)
    if not unread:
        return []
    return [f"{name}: nothing in {', '.join(unread)} is run or checked. Move what should count into the suite's cases."]
