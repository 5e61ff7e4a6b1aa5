"""Codex."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

from aces_ci.agents.base import TrialInput
from aces_ci.agents.harnesses.base import DOWNLOAD_STAGE, PIP_INSTALL, Harness
from aces_ci.agents.harnesses.codex_log import CodexLog
from aces_ci.agents.harnesses.log import Log
from aces_ci.agents.sandboxed import Session
from aces_ci.errors import CannotEvaluate
from aces_ci.files import File, load_yaml
from aces_ci.llm.gateway.server import GatewaySession
from aces_ci.sandbox.box import Result
from aces_ci.sandbox.images import HOME, Layer
from aces_ci.skills.skill import Bundle

CONFIG = {
    "model_provider": "gateway",
    "sandbox_mode": "danger-full-access",
    # A login shell would reset the PATH that the skill's image sets.
    "allow_login_shell": False,
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "skills": {"bundled": {"enabled": False}},
    "features": dict.fromkeys(["plugins", "apps", "goals", "image_generation", "skill_mcp_dependency_install"], False),
}
MCP_KEYS = {"url": "url", "headers": "http_headers", "command": "command", "args": "args", "env": "env"}
LISTED_FILE = re.compile(r"^- .*\(file: (?:r\d+/)?(.+)\)$", re.MULTILINE)


class Codex(Harness):
    name = "codex"
    package = "openai-codex-cli-bin"
    skills_folder = f"{HOME}/.agents/skills"
    own_paths = (f"{HOME}/.codex",)

    def install(self, version: str) -> Layer:
        return Layer(
            stages=f"{DOWNLOAD_STAGE}\nRUN {PIP_INSTALL} {self.package}=={version}",
            steps="COPY --from=harness /harness/codex_cli_bin /opt/harness",
        )

    async def prepare(self, assignment: TrialInput) -> None:
        for server in assignment.environment.mcp_servers:
            if server.get("transport") == "sse":
                raise CannotEvaluate(
                    f"codex cannot reach the MCP server {server['name']} over SSE. "
                    'Serve it over streamable HTTP, and set `transport = "streamable-http"` in mcp_servers.toml.'
                )
        await super().prepare(assignment)

    async def drive(self, session: Session, ticket: GatewaySession) -> tuple[Result, Log]:
        prompt = session.assignment.prompt
        provider = {"name": "gateway", "base_url": f"{ticket.url}/v1", "experimental_bearer_token": ticket.token}
        # Codex gives a local server none of its own environment unless told to.
        passed_on = [*session.assignment.environment.variables, "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"]
        servers = {
            server["name"]: {ours: server[key] for key, ours in MCP_KEYS.items() if key in server}
            | {"required": True}
            | ({} if "url" in server else {"env_vars": passed_on})
            for server in session.mcp_servers
        }
        config = CONFIG | {
            "model": self.endpoint.model_id,
            "model_providers": {"gateway": provider},
            "mcp_servers": servers,
        }
        await session.box.put({f"{HOME}/.codex/config.toml": File("\n".join(toml_pairs(config)).encode())})
        result = await session.run("/opt/harness/bin/codex exec --json --skip-git-repo-check -", stdin=prompt.encode())
        rollouts = await session.box.read(f"{HOME}/.codex/sessions/**/rollout-*.jsonl")
        log = CodexLog(prompt, self.model_name)
        log.read_all([content.decode(errors="replace") for content in rollouts.values()], result.stdout)
        return result, log

    def listed_skills(self, text: str) -> list[str] | None:
        if text.startswith("<skills_instructions>"):
            return [self.folder_of(path) for path in LISTED_FILE.findall(text)]
        return None

    def opts_out(self, skill: Bundle, frontmatter: dict[str, Any]) -> bool:
        with suppress(yaml.YAMLError, LookupError, TypeError, AttributeError):
            policy = load_yaml(skill.files["agents/openai.yaml"].content.decode(errors="replace"))["policy"]
            return policy.get("allow_implicit_invocation") is False or bool(policy.get("products"))
        return False


def toml_pairs(table: dict[str, Any]) -> list[str]:
    return [f"{toml(key)} = {toml(value)}" for key, value in table.items()]


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(toml_pairs(value))}}}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
