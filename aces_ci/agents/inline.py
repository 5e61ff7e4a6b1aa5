"""One completion, with the skills in the system prompt and the inputs in the question. Needs no Docker."""

import time
from typing import Any

from aces_ci.agents.base import TrialInput
from aces_ci.agents.sandboxed import prepare_sandbox, run_grader
from aces_ci.agents.transcript import Transcript
from aces_ci.files import File
from aces_ci.llm.client import identity
from aces_ci.llm.model import Message, Model, Request
from aces_ci.llm.structured import shortened
from aces_ci.results.trial import TrialOutput
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.settings import Settings
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.skills.skill import Bundle

SYSTEM = "You are a capable assistant. Complete the user's request in this one reply."
MAX_FILE_CHARACTERS = 64_000
PROSE_SUFFIXES = (".md", ".mdx", ".txt")


class Inline:
    name = "inline"
    sandboxed = False

    def __init__(self, model: Model, settings: Settings, sandboxes: Sandboxes) -> None:
        self.model_name = model.name
        self._model = model
        self._settings = settings
        self._sandboxes = sandboxes

    def identity(self) -> Any:
        # The last three are those of a custom grader's sandbox.
        settings = self._settings.model_dump(include={"model_params", "image", "network", "secrets"})
        return [self.name, SYSTEM, MAX_FILE_CHARACTERS, identity(self._model), settings]

    async def prepare(self, assignment: TrialInput) -> None:
        if assignment.grader:
            await prepare_sandbox(assignment, self._settings, self._sandboxes)

    async def run(self, assignment: TrialInput) -> TrialOutput:
        transcript = Transcript(self.name, self.model_name)
        transcript.system(SYSTEM)
        skills = [_skill_text(skill) for skill in assignment.skills]
        for skill, text in zip(assignment.skills, skills, strict=True):
            transcript.system(text, {"loads_skill": skill.name})
        question = "\n\n".join([assignment.prompt, *(_attached(*file) for file in assignment.inputs.items())])
        transcript.user(question)
        request = Request(
            system="\n\n".join([SYSTEM, *skills]),
            messages=(Message("user", question),),
            tools=assignment.tools,
            tool_choice=assignment.tool_choice,
            params=self._settings.model_params | assignment.params,
        )
        started = time.monotonic()
        reply = await self._model.complete(request)
        transcript.agent(reply)
        trajectory = transcript.trajectory({"skill_delivery": "inline"})
        return TrialOutput(
            trajectory=trajectory,
            ending="out_of_context" if reply.out_of_room else "finished",
            usage=transcript.usage,
            seconds=time.monotonic() - started,
            custom=await run_grader(assignment, trajectory, self._settings, self._sandboxes),
        )


def _skill_text(skill: Bundle) -> str:
    """The agent cannot open a file later, so the skill's documents come with it."""
    documents = [path for path in skill.files if path != SKILL_FILE and path.endswith(PROSE_SUFFIXES)]
    parts = [skill.files[SKILL_FILE].content.decode(), *(_attached(path, skill.files[path]) for path in documents)]
    return "\n\n".join(["Follow this skill where it applies.", *parts])


def _attached(path: str, file: File) -> str:
    if b"\0" in file.content:
        return f'<file path="{path}">(binary, {len(file.content):,} bytes)</file>'
    text = shortened(file.content.decode("utf-8-sig", errors="replace"), MAX_FILE_CHARACTERS)
    return f'<file path="{path}">\n{text}\n</file>'
