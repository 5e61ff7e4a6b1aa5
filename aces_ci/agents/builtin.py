"""A small tool-using agent with progressive disclosure. Its loop and the key stay outside the sandbox."""

import posixpath
import re
import shlex
from typing import Any

from aces_ci.agents.base import TrialInput
from aces_ci.agents.sandboxed import Sandboxed, Session
from aces_ci.agents.transcript import Transcript
from aces_ci.errors import CannotEvaluate
from aces_ci.llm.client import identity
from aces_ci.llm.model import Message, Model, Request, Tool, ToolUse
from aces_ci.results.trial import Ending, TrialOutput
from aces_ci.sandbox.box import OutOfMemory, Result
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import HOME
from aces_ci.settings import Settings
from aces_ci.skills.skill import SKILL_FILE

MAX_COMMAND_OUTPUT_BYTES = 30_000
MAX_FILE_BYTES = 100_000
INSTRUCTIONS = """You are an agent with a Linux shell. Carry out the user's request, using your tools where they help.
Nobody can answer questions, so make sensible assumptions. End with a message that gives your answer or result.
The working directory is {workdir}."""
SKILLS = "Skills hold instructions for particular tasks. If one fits the request, call load_skill before anything else."
DECLARED_TOOL_RESULT = "The call was recorded. This tool returns nothing here."


def _tool(name: str, description: str, /, **parameters: str) -> Tool:
    properties = {key: {"type": "string", "description": about} for key, about in parameters.items()}
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(parameters)})


PATH = "Absolute, or relative to the working directory."
TOOLS = (
    _tool("load_skill", "Gives the instructions of a listed skill, and its folder.", name="The skill's name."),
    _tool("bash", "Runs a command in a new shell, in the working directory.", command="The command line."),
    _tool("read_file", "Gives the text of a file.", path=PATH),
    _tool("write_file", "Creates or replaces a text file.", path=PATH, content="The whole text."),
)


class Builtin(Sandboxed):
    name = "builtin"

    def __init__(self, model: Model, settings: Settings, sandboxes: Sandboxes) -> None:
        super().__init__(settings, sandboxes)
        self._model = model
        self.model_name = model.name

    def identity(self) -> Any:
        return [super().identity(), identity(self._model), INSTRUCTIONS, SKILLS, TOOLS, self.settings.model_params]

    async def prepare(self, assignment: TrialInput) -> None:
        if assignment.environment.mcp_servers:
            raise CannotEvaluate(
                "These evals use MCP servers, and the builtin agent has no MCP client. "
                "Use `--agent claude-code`, `codex` or `opencode`."
            )
        await super().prepare(assignment)

    async def attempt(self, session: Session) -> TrialOutput:
        transcript = Transcript(self.name, self.model_name)
        try:
            ending = await self._converse(session, transcript)
        except OutOfMemory:
            ending = "out_of_memory"
        return TrialOutput(trajectory=transcript.trajectory(), ending=ending, usage=transcript.usage)

    async def _converse(self, session: Session, transcript: Transcript) -> Ending:
        assignment = session.assignment
        system, messages = _system_prompt(assignment), [Message("user", assignment.prompt)]
        transcript.system(system)
        transcript.user(assignment.prompt)
        tools = tuple({tool.name: tool for tool in (*TOOLS, *assignment.tools)}.values())
        params = self.settings.model_params | assignment.params
        for turn in range(self.settings.max_turns):
            # A tool that stayed forced would leave the model no way to finish.
            choice = assignment.tool_choice if turn == 0 or assignment.tool_choice == "none" else None
            with session.clock.paused():
                reply = await self._model.complete(Request(system, tuple(messages), tools, choice, params=params))
            transcript.agent(reply)
            if reply.out_of_room:
                return "out_of_context"
            if not reply.tool_uses:
                return "finished"
            messages.append(Message("assistant", reply.text, reply.tool_uses, native=reply.native))
            for use in reply.tool_uses:
                result = await self._use(use, session)
                text = "\n".join(filter(None, [result.stdout, result.stderr])) or "(no output)"
                extra: dict[str, Any] = {"is_error": bool(result.exit_code)}
                if use.name == "bash":
                    extra["exit_code"] = result.exit_code
                    text += f"\nExit code {result.exit_code}" if result.exit_code else ""
                transcript.result(use.id, text, extra)
                messages.append(Message("tool", text, answers=use.id))
                if result.ending:
                    return result.ending
        return "out_of_turns"

    async def _use(self, use: ToolUse, session: Session) -> Result:
        if any(tool.name == use.name for tool in session.assignment.tools):
            return Result(0, DECLARED_TOOL_RESULT, "")
        match use.name, use.arguments:
            case "load_skill", {"name": str(name)}:
                return self._load(name, session.assignment)
            case "bash", {"command": str(command)}:
                return await session.run(command, limit=MAX_COMMAND_OUTPUT_BYTES)
            case "read_file", {"path": str(path)}:
                return await session.run(f"cat -- {shlex.quote(_expanded(path))}", limit=MAX_FILE_BYTES)
            case "write_file", {"path": str(path), "content": str(content)}:
                file, folder = shlex.quote(_expanded(path)), shlex.quote(posixpath.dirname(_expanded(path)) or ".")
                command = f"mkdir -p -- {folder} && cat >{file} && echo Written."
                return await session.run(command, stdin=content.encode(errors="replace"))
        usage = "; ".join(f"{tool.name}({', '.join(tool.parameters['required'])})" for tool in TOOLS)
        return Result(1, "", f"No tool takes that call. Every argument is a string: {usage}.")

    def _load(self, name: str, assignment: TrialInput) -> Result:
        for skill in assignment.skills:
            if skill.name == name:
                text = skill.files[SKILL_FILE].content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
                return Result(0, f"Base directory: {self.skills_folder}/{name}\n\n{text}", "")
        return Result(1, "", f"There is no skill named {name}.")


def _expanded(path: str) -> str:
    return re.sub(r"^~(?=/)", HOME, path)


def _system_prompt(assignment: TrialInput) -> str:
    instructions = INSTRUCTIONS.format(workdir=assignment.environment.workdir)
    skills = sorted(assignment.skills, key=lambda skill: skill.name)
    listing = [f"- {skill.name}: {' '.join(skill.description.split())}" for skill in skills]
    return "\n".join([instructions, "", SKILLS, *(listing or ["No skills are installed."])])
