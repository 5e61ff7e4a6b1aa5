"""What Claude Code, Codex and OpenCode share: a pinned install, and the checks that make a trial count."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from aces_ci import __version__
from aces_ci.agents.base import TrialInput
from aces_ci.agents.harnesses.log import Log
from aces_ci.agents.sandboxed import Sandboxed, Session
from aces_ci.errors import CannotEvaluate, TrialLost, UsageError
from aces_ci.llm.endpoint import Endpoint
from aces_ci.llm.gateway.server import GatewaySession, check_endpoint
from aces_ci.results.trial import TrialOutput
from aces_ci.sandbox.box import Result
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import Layer
from aces_ci.settings import Settings
from aces_ci.skills.frontmatter import parse
from aces_ci.skills.skill import SKILL_FILE, Bundle

PINNED = {"claude-code": "0.2.205", "codex": "0.173.0", "opencode": "1.19.5"}
"""Versions of each harness's `package`."""
VERSION = re.compile(r"\d+\.\d+\.\d+[a-z\d.-]{0,30}", re.ASCII)
# A skill's own image may have neither pip nor apt, so harnesses are fetched in a stage of their own.
DOWNLOAD_STAGE = "FROM python:3.12-slim AS harness"
PIP_INSTALL = "pip install --quiet --no-deps --no-cache-dir --no-compile --only-binary :all: --target /harness"
MAX_NAME, MAX_DESCRIPTION = 64, 1024


class Program(Sandboxed):
    """An agent that runs its own loop in the sandbox, and reaches the model through the gateway."""

    def __init__(self, endpoint: Endpoint, settings: Settings, sandboxes: Sandboxes) -> None:
        super().__init__(settings, sandboxes)
        self.endpoint, self.model_name = endpoint, endpoint.name

    def identity(self) -> Any:
        return [super().identity(), __version__, self.endpoint.base_url]

    async def prepare(self, assignment: TrialInput) -> None:
        check_endpoint(self.endpoint)
        if assignment.tools:
            raise CannotEvaluate(
                f"These evals declare tools, which {self.name} cannot be offered. "
                "Use `--agent builtin` or `inline`, or serve the tools from an MCP server."
            )
        await super().prepare(assignment)


class Harness(Program):
    package: str

    def __init__(self, endpoint: Endpoint, settings: Settings, sandboxes: Sandboxes) -> None:
        super().__init__(endpoint, settings, sandboxes)
        for name, version in settings.agent_versions.items():
            if name not in PINNED:
                raise UsageError(f"`agent-versions` names '{name}'. It takes {', '.join(PINNED)}.")
            if not VERSION.fullmatch(version):
                raise UsageError(f"`agent-versions` needs an exact version for {name}, such as {PINNED[name]}.")
        self.layer = self.install((PINNED | settings.agent_versions)[self.name])

    @abstractmethod
    def install(self, version: str) -> Layer: ...

    @abstractmethod
    async def drive(self, session: Session, ticket: GatewaySession) -> tuple[Result, Log]:
        """Runs the harness on the prompt, and reads what it logged."""

    @abstractmethod
    def listed_skills(self, text: str) -> list[str] | None:
        """The folders of the skills that this part of a model request lists. None if it is not the listing."""

    def opts_out(self, skill: Bundle, frontmatter: dict[str, Any]) -> bool:
        """Whether the skill asks this harness not to list it."""
        return False

    async def attempt(self, session: Session) -> TrialOutput:
        ticket = await session.open_gateway(self.endpoint)
        result, log = await self.drive(session, ticket)
        ending = result.ending or log.ending
        if log.fault:
            raise TrialLost(f"{self.name} {log.fault}")
        if ending in (None, "finished") and (log.error or result.exit_code):
            raise TrialLost(f"{self.name} {f'failed: {log.error[:500]}' if log.error else result.failure}")
        if not ending or (ending != "finished" and ticket.first_request is None):
            raise TrialLost(f"{self.name} {'left an unfinished log' if ticket.turns else 'never called the model'}.")
        # A typed skill that fails as it loads ends the trial before any call.
        if ticket.first_request:
            self._check_listing(session.assignment, ticket.first_request)
        return TrialOutput(trajectory=log.trajectory(self.name, ticket.usage), ending=ending)

    def _check_listing(self, assignment: TrialInput, request: Any) -> None:
        """Reads what the model was sent, since a harness finds skills in more places than the one we fill."""
        texts = (text for text in _strings(request) if text.strip() != assignment.prompt.strip())
        listed = set(next(filter(None, map(self.listed_skills, texts)), ()))
        if strays := sorted(listed - {skill.name for skill in assignment.skills}):
            raise TrialLost(
                f"{self.name} offered the model skills that this arm must not have: {', '.join(strays)}. "
                "Remove them from the case's files, the image and the set-up commands."
            )
        if missing := [skill.name for skill in assignment.skills if skill.name not in listed and self._is_due(skill)]:
            raise TrialLost(
                f"{self.name} did not offer the model these skills: {', '.join(missing)}. "
                "Check that it can load them, and try it without `agent-versions`."
            )

    def _is_due(self, skill: Bundle) -> bool:
        """A skill that breaks the spec may be dropped. That is its own doing, so the trial is graded."""
        fields = parse(skill.files[SKILL_FILE].content).frontmatter if SKILL_FILE in skill.files else {}
        name, description = fields.get("name"), fields.get("description")
        valid = name == skill.name and len(skill.name) <= MAX_NAME and isinstance(description, str)
        return valid and 0 < len(str(description).strip()) <= MAX_DESCRIPTION and not self.opts_out(skill, fields)

    def folder_of(self, path: str) -> str:
        """The name of the staged skill that holds this file, or else the whole path."""
        return path.removeprefix(f"{self.skills_folder}/").partition("/")[0] or path


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
