"""The files of a suite that choose what an image build runs. Unlike a trial, a build has a network."""

from collections.abc import Iterator
from typing import NamedTuple

from aces_ci.record import digest
from aces_ci.sandbox.compose import FILE_NAMES
from aces_ci.trials.target import SkillVersion, Target


class Build(NamedTuple):
    skill: str
    """Its path."""
    source: str
    """What to read before agreeing to it."""
    digest: str


def builds_of(target: Target) -> list[Build]:
    """Lists those of the skill, then any others of its previous version. Debian's packages are not the clone's code."""
    builds = [build for member in target.members for build in _builds(member)]
    if target.previous:
        known = {build.digest for build in builds}
        earlier = [build for build in _builds(target.previous) if build.digest not in known]
        builds += [build._replace(source=f"{build.source}, at the base commit") for build in earlier]
    return builds


def _builds(version: SkillVersion) -> Iterator[Build]:
    if not version.suite:
        return
    skill, environment = version.skill, version.suite.environment
    if named := [name for name in ("Dockerfile", *FILE_NAMES) if name in environment.context]:
        yield Build(skill.path, f"environment/{' and '.join(named)}", digest(environment.context))
    if environment.pip_requirements.strip():
        yield Build(skill.path, "requirements.txt", digest(environment.pip_requirements))
    for case in version.cases:
        if case.harbor_task:
            files = skill.files_in(case.harbor_task)
            built = {path: file for path, file in files.items() if path.startswith(("environment/", "task.toml"))}
            yield Build(skill.path, f"the Harbor task {case.harbor_task.name}", digest(built))
