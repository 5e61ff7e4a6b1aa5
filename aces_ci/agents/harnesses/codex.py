"""Codex."""

import json
import re
import shlex
from contextlib import suppress
from typing import Any

import yaml

from aces_ci.agents.harnesses.base import DOWNLOAD_STAGE, PIP_INSTALL, Harness, HarnessConversation, HarnessSpec
from aces_ci.agents.harnesses.codex_log import CodexLog
from aces_ci.agents.sandboxed import Session
from aces_ci.files import File, load_yaml
from aces_ci.llm.gateway.server import GatewaySession
from aces_ci.sandbox.box import Result
from aces_ci.sandbox.images import HOME, Layer
from aces_ci.skills.skill import Bundle

CONFIG = {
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
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
LISTED_FILE = re.compile(r"^- .*\(file: (?:r\d+/)?(.+)\)$", re.MULTILINE)


class CodexConversation(HarnessConversation):
    log: CodexLog

    def __init__(self, harness: Harness, session: Session, gateway: GatewaySession) -> None:
        super().__init__(harness, session, gateway)
        self.log = CodexLog(harness.model_name)

    async def deliver(self, message: str) -> Result:
        command = [self.spec.executable, "exec", "--json", "--skip-git-repo-check"]
        if self.resuming:
            command += ["resume", self.log.session_id]
        else:
            await self.session.sandbox.put({f"{HOME}/.codex/config.toml": self._config()})
        result = await self.session.run(shlex.join([*command, "-"]), stdin=message.encode())
        found = await self.session.sandbox.read(f"{HOME}/.codex/sessions/**/rollout-*.jsonl")
        self.log.read_all({path: content.decode(errors="replace") for path, content in found.items()}, result.stdout)
        return result

    def _config(self) -> File:
        gateway = self.gateway
        provider = {"name": "gateway", "base_url": f"{gateway.url}/v1", "experimental_bearer_token": gateway.token}
        config = CONFIG | {
            "model": self.endpoint.model_id,
            "model_provider": "gateway",
            "model_providers": {"gateway": provider},
            "mcp_servers": {server["name"]: self._mcp_entry(server) for server in self.session.mcp_servers},
        }
        return File("\n".join(toml_pairs(config)).encode())

    def _mcp_entry(self, server: dict[str, Any]) -> dict[str, Any]:
        entry = {theirs: server[ours] for ours, theirs in MCP_KEYS.items() if ours in server}
        entry["required"] = True
        if "url" not in server:
            # Codex gives a local server none of its own environment unless told to.
            entry["env_vars"] = [*self.session.trial_input.environment.variables, *PROXY_VARIABLES]
        return entry


class Codex(Harness):
    spec = HarnessSpec(
        name="codex",
        package="openai-codex-cli-bin",
        version="0.173.0",
        executable="/opt/harness/bin/codex",
        providers=("openai", "openai-responses"),
        skills_folder=f"{HOME}/.agents/skills",
        own_paths=(f"{HOME}/.codex",),
        mcp_transports=("stdio", "streamable-http"),
        harbor_options={"config": CONFIG},
    )
    conversation = CodexConversation

    def install(self, version: str) -> Layer:
        return Layer(
            stages=f"{DOWNLOAD_STAGE}\nRUN {PIP_INSTALL} {self.spec.package}=={version}",
            steps="COPY --from=harness /harness/codex_cli_bin /opt/harness",
        )

    def listed_skills(self, text: str) -> list[str]:
        if not text.startswith("<skills_instructions>"):
            return []
        return [self.folder_of(path) for path in LISTED_FILE.findall(text)]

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
