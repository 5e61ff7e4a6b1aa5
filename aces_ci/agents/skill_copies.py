"""Stops a run whose baseline could read the skill. Both arms would score alike, and the skill would take the blame."""

import asyncio
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from aces_ci.agents import copy_finder
from aces_ci.agents.base import TrialInput
from aces_ci.agents.copy_finder import Candidate, Fingerprint, Part, digest_of, without_layout
from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.evals.case import Environment
from aces_ci.files import Files
from aces_ci.record import digest
from aces_ci.sandbox.box import Sandbox
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.guest.main import SEED
from aces_ci.sandbox.images import Layer
from aces_ci.settings import SandboxSettings
from aces_ci.skills.skill import Bundle

SHORTEST_TELLING_TEXT = 24
SHORTEST_TELLING_FILE = 200
SAMPLED_LINES = 20
SEARCH_SECONDS = 600
INSTRUCTING_FOLDERS = ("references/", "reference/", "scripts/")
# An image may well need the same file as the skill does.
BOILERPLATE = re.compile(r"\.|__init__|licen[cs]e|copying|notice|requirements|package.*\.json|.*\.lock$", re.IGNORECASE)
FRONTMATTER = re.compile(r"\A---\s*\n.*?\n---\s*\n", re.DOTALL)
# The seed repeats what the image has in the folders that each trial gets afresh.
NOT_SEARCHED = ("/proc", "/sys", "/dev", SEED)

_clean_images: set[str] = set()


def refuse_skill_copies(trial_input: TrialInput, files: Files, shown_as: str) -> None:
    """Raises `CannotEvaluate` if one of these files, which every arm gets, is a copy of a tested skill."""
    for skill in _fingerprints(trial_input):
        for path, file in files.items():
            if skill.matches(Candidate.of(path, file.content)):
                raise CannotEvaluate(
                    f"{shown_as}/{path} is a copy of a skill, which the baseline would see. Remove it."
                )


async def search_sandbox(sandbox: Sandbox, trial_input: TrialInput, roots: Sequence[str]) -> None:
    """Raises `CannotEvaluate` if these folders of a sandbox, which has no skills yet, hold a copy of a tested one."""
    program = search_program(trial_input, roots)
    result = await sandbox.run(
        "python3 -I -S -", stdin=program.encode(), env={"PATH": None}, until=lambda: asyncio.sleep(SEARCH_SECONDS)
    )
    if result.exit_code:
        raise TrialLost(f"The search for copies of the skill {result.failure}")
    refuse_found_copy(result.stdout)


async def search_image(
    trial_input: TrialInput, environment: Environment, settings: SandboxSettings, sandboxes: Sandboxes
) -> None:
    """Raises `CannotEvaluate` if the environment's image holds a copy of a tested skill."""
    if not trial_input.tested_skills:
        return
    images = await sandboxes.images()
    image = await images.for_trials(environment, Layer(), settings)
    key = digest(image.id, trial_input.tested_skills)
    if key in _clean_images:
        return
    # Each trial searches too, and reports a sandbox that fails.
    with suppress(TrialLost):
        async with sandboxes.box(image, environment) as sandbox:
            await sandbox.seed()
            await search_sandbox(sandbox, trial_input, ["/"])
        _clean_images.add(key)


def search_program(trial_input: TrialInput, roots: Sequence[str] = ("/",), skipped: Sequence[str] = ()) -> str:
    """Writes a Python program that searches a sandbox. What it prints is for `refuse_found_copy`.

    Its own arguments are more paths to skip.
    """
    # The inputs were screened as they were read.
    inputs = [f"{trial_input.environment.workdir}/{path}" for path in trial_input.inputs]
    arguments = f"{list(roots)!r}, {[*NOT_SEARCHED, *inputs, *skipped]!r} + sys.argv[1:]"
    call = f"print(ascii(first_copy({_fingerprints(trial_input)!r}, {arguments}) or '')[1:-1])"
    return f"{Path(copy_finder.__file__).read_text()}\nimport sys\n{call}\n"


def refuse_found_copy(printed: str) -> None:
    """Raises `CannotEvaluate` if the search program found a copy."""
    if path := printed.strip():
        raise CannotEvaluate(
            f"{path[:500]} in the sandbox is a copy of the skill, or of a part of it, which the baseline could "
            "read. Remove it from the `image`, the Dockerfile or the set-up commands."
        )


def _fingerprints(trial_input: TrialInput) -> list[Fingerprint]:
    shared = {file.content for file in trial_input.inputs.values()}
    for skill in trial_input.skills:
        if skill.name in trial_input.neighbours:
            shared.update(file.content for file in skill.files.values())
    return [fingerprint_of(skill, shared) for skill in trial_input.tested_skills if skill.text]


def fingerprint_of(skill: Bundle, shared: Collection[bytes] = ()) -> Fingerprint:
    """Describes a skill for the search. `shared` is what the baseline is meant to have."""
    text = skill.text.encode()
    return Fingerprint(
        name=skill.name,
        description=without_layout(skill.description.encode()),
        size=len(text),
        digest=digest_of(text),
        lines=_sampled_lines(skill, shared),
        parts=[
            _part(path, file.content)
            for path, file in skill.files.items()
            if file.content not in shared and _is_telling(path, file.content)
        ],
    )


def _sampled_lines(skill: Bundle, shared: Collection[bytes]) -> list[bytes]:
    body = FRONTMATTER.sub("", skill.text).encode()
    lines = [line for line in map(without_layout, body.splitlines()) if len(line) >= SHORTEST_TELLING_TEXT]
    sample = lines[:: len(lines) // SAMPLED_LINES + 1]
    known = [without_layout(content) for content in shared]
    return [line for line in sample if not any(line in text for text in known)]


def _is_telling(path: str, content: bytes) -> bool:
    if BOILERPLATE.match(PurePosixPath(path).name):
        return False
    return path.startswith(INSTRUCTING_FOLDERS) and len(content.strip()) >= SHORTEST_TELLING_TEXT


def _part(path: str, content: bytes) -> Part:
    file_name = PurePosixPath(path).name if len(content) < SHORTEST_TELLING_FILE else ""
    return Part(len(content), digest_of(content), file_name)
