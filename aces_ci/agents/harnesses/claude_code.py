"""Claude Code."""

import json
import re
import shlex
from typing import Any

from aces_ci.agents.harnesses.base import DOWNLOAD_STAGE, PIP_INSTALL, Harness
from aces_ci.agents.harnesses.claude_code_log import ClaudeCodeLog
from aces_ci.agents.harnesses.log import Log
from aces_ci.agents.sandboxed import Session
from aces_ci.llm.gateway.server import GatewaySession
from aces_ci.sandbox.box import Result
from aces_ci.sandbox.images import HOME, Layer
from aces_ci.skills.skill import Bundle

# WebSearch runs at the provider, past the sandbox's network rules. The rest that is left out needs a later turn.
TOOLS = "Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,WebFetch,Write"
SETTINGS = {"enabledPlugins": {"cc-plugin-plugin-authoring@builtin": False}, "skipWebFetchPreflight": True}
ARGUMENTS = [
    *("--print", "--verbose", "--no-session-persistence", "--permission-mode", "bypassPermissions"),
    *("--input-format", "stream-json", "--output-format", "stream-json", "--include-hook-events"),
    *("--replay-user-messages", "--forward-subagent-text", "--tools", TOOLS, "--settings", json.dumps(SETTINGS)),
]
SWITCHES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # It would wait for a server that it started in the background until the trial ran out of time.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "ENABLE_TOOL_SEARCH": "false",
}
MODEL_VARIABLES = [
    "ANTHROPIC_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    *(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("HAIKU", "SONNET", "OPUS")),
]
LISTING = re.compile(r"The following skills are available for use with the Skill tool:\n+(.*)", re.DOTALL)


class ClaudeCode(Harness):
    name = "claude-code"
    package = "claude-agent-sdk"
    skills_folder = f"{HOME}/.claude/skills"
    own_paths = (f"{HOME}/.claude*", f"{HOME}/.cache/claude*", "/tmp/claude-*")

    def install(self, version: str) -> Layer:
        return Layer(
            stages=f"{DOWNLOAD_STAGE}\nRUN {PIP_INSTALL} {self.package}=={version}",
            steps="COPY --from=harness /harness/claude_agent_sdk/_bundled/claude /opt/harness/claude",
        )

    async def drive(self, session: Session, ticket: GatewaySession) -> tuple[Result, Log]:
        prompt, skills = session.assignment.prompt, session.assignment.skills
        named = re.match(r"/(\S+)", prompt)
        # An arm without the skill must not run a built-in command of the same name, such as /init, in its place.
        text = f" {prompt}" if named and named[1] not in [skill.name for skill in skills] else prompt
        servers = {"mcpServers": {server["name"]: _mcp_entry(server) for server in session.mcp_servers}}
        command = ["/opt/harness/claude", *ARGUMENTS, "--strict-mcp-config", "--mcp-config", json.dumps(servers)]
        access = {"ANTHROPIC_BASE_URL": ticket.url, "ANTHROPIC_API_KEY": ticket.token}
        result = await session.run(
            shlex.join(command),
            stdin=json.dumps({"type": "user", "message": {"role": "user", "content": text}}).encode() + b"\n",
            env=SWITCHES | access | dict.fromkeys(MODEL_VARIABLES, self.endpoint.model_id),
        )
        log = ClaudeCodeLog(prompt, self.model_name, skills)
        log.read(result.stdout, log.understand)
        return result, log

    def listed_skills(self, text: str) -> list[str] | None:
        listing = LISTING.search(text) if text.startswith("<system-reminder>") else None
        return listing and re.findall(r"^- (\S+?):?(?: |$)", listing[1], re.MULTILINE)

    def opts_out(self, skill: Bundle, frontmatter: dict[str, Any]) -> bool:
        # A skill with `paths` is listed only once the agent touches a matching file.
        return str(frontmatter.get("disable-model-invocation")).lower() == "true" or bool(frontmatter.get("paths"))


def _mcp_entry(server: dict[str, Any]) -> dict[str, Any]:
    kind = "stdio" if "url" not in server else "sse" if server.get("transport") == "sse" else "http"
    return {"type": kind} | {key: server[key] for key in ("url", "headers", "command", "args", "env") if key in server}
