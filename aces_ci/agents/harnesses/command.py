"""Any other command-line agent. docs/agents.md lists the variables that it is given."""

import json
import re
from typing import Any

from pydantic import ValidationError

from aces_ci.agents.base import TrialInput
from aces_ci.agents.harnesses.base import Program
from aces_ci.agents.harnesses.log import Log
from aces_ci.agents.sandboxed import Session
from aces_ci.agents.transcript import totals
from aces_ci.atif import Observation, ObservationResult, Trajectory
from aces_ci.errors import CannotEvaluate, TrialLost, UsageError, describe
from aces_ci.files import File
from aces_ci.llm.endpoint import Endpoint
from aces_ci.results.trial import TrialOutput, Usage
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import HOME
from aces_ci.settings import Settings

FOLDER = f"{HOME}/.aces"
PROMPT_FILE, MCP_FILE, TRAJECTORY_FILE = (f"{FOLDER}/{name}" for name in ("prompt.txt", "mcp.json", "trajectory.json"))
MAX_VARIABLE_BYTES = 100_000
"""Linux refuses to start a program with a variable much longer."""
COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
GUESSED = "The command wrote no ATIF, so these steps were guessed from its output. Tool calls may be missing."


class Command(Program):
    name = "command"
    # An unknown CLI keeps its state and logs in hidden files there.
    own_paths = (f"{HOME}/.*",)

    def __init__(self, endpoint: Endpoint, settings: Settings, sandboxes: Sandboxes) -> None:
        super().__init__(endpoint, settings, sandboxes)
        self._command = (settings.agent_command or "").strip()
        if not self._command:
            raise UsageError("The `command` agent needs `agent-command`: the shell command that runs your agent.")

    def identity(self) -> Any:
        return [super().identity(), self._command]

    async def prepare(self, assignment: TrialInput) -> None:
        prompt = assignment.prompt.encode()
        if re.search(r"\bACES_PROMPT\b", self._command) and not _fits_a_variable(prompt):
            raise CannotEvaluate("A prompt does not fit in $ACES_PROMPT. Have `agent-command` read $ACES_PROMPT_FILE.")
        await super().prepare(assignment)

    async def attempt(self, session: Session) -> TrialOutput:
        prompt = session.assignment.prompt
        ticket = await session.open_gateway(self.endpoint)
        await session.box.put(
            {PROMPT_FILE: File(prompt.encode()), MCP_FILE: File(json.dumps(session.mcp_servers).encode())}
        )
        sdk = self.endpoint.dialect.upper()
        url = self.endpoint.base_url_at(ticket.url)
        variables = {
            **({"ACES_PROMPT": prompt} if _fits_a_variable(prompt.encode()) else {}),
            "ACES_PROMPT_FILE": PROMPT_FILE,
            "ACES_MODEL": self.endpoint.model_id,
            "ACES_BASE_URL": url,
            "ACES_TOKEN": ticket.token,
            "ACES_SKILLS": self.skills_folder,
            "ACES_MCP_FILE": MCP_FILE,
            "ACES_TRAJECTORY_FILE": TRAJECTORY_FILE,
            f"{sdk}_BASE_URL": url,
            f"{sdk}_API_KEY": ticket.token,
        }
        result = await session.run(self._command, stdin=prompt.encode(), env=variables)
        if not result.ending and (ticket.refused or result.exit_code):
            problem = f"was refused a model call: {ticket.refused[-1]}" if ticket.refused else result.failure
            raise TrialLost(f"`agent-command` {problem}")
        if not ticket.turns:
            raise TrialLost("`agent-command` never called the model. Point it at $ACES_BASE_URL, with $ACES_TOKEN.")
        ending = result.ending or "finished"
        if written := (await session.box.read(TRAJECTORY_FILE)).get(TRAJECTORY_FILE):
            try:
                return TrialOutput(trajectory=from_atif(written, ticket.usage), ending=ending)
            except ValidationError as error:
                if not result.ending:
                    raise TrialLost(f"`agent-command` wrote invalid ATIF: {describe(error)[:300]}") from None
        log = Log(prompt, self.model_name)
        return TrialOutput(trajectory=from_text(log, result.stdout, result.stderr, ticket.usage), ending=ending)


def from_atif(content: bytes, usage: Usage) -> Trajectory:
    trajectory = Trajectory.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    trajectory.final_metrics = totals(usage, trajectory.steps)
    return trajectory


def from_text(log: Log, stdout: str, stderr: str, usage: Usage) -> Trajectory:
    """`$ ` starts a command, whose output runs to the next blank line. The rest of stdout is the answer."""
    for source, text in (("system", stderr), ("agent", stdout)):
        commands: list[list[str]] = []
        prose: list[str] = []
        current, fenced = prose, False
        for line in COLOUR.sub("", text).replace("\r\n", "\n").split("\n"):
            if line.startswith("$ ") and not fenced:
                commands.append(current := [])
            elif current is prose:
                fenced ^= line.lstrip().startswith("```")
            elif not line.strip():
                current = prose
            current.append(line)
        for command, *output in commands:
            step = log.main.add("agent", "")
            log.main.call(step, call_id := f"command-{step.step_id}", "bash", {"command": command.removeprefix("$ ")})
            step.observation = Observation(
                results=[ObservationResult(source_call_id=call_id, content="\n".join(output))]
            )
        if said := "\n".join(prose).strip():
            log.main.add(source, said)
    trajectory = log.trajectory(Command.name, usage)
    trajectory.notes, trajectory.extra = GUESSED, {"converted_from": "text"}
    return trajectory


def _fits_a_variable(text: bytes) -> bool:
    return len(text) <= MAX_VARIABLE_BYTES and b"\0" not in text
