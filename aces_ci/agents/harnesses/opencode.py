"""OpenCode."""

import json
import re
import shlex
from typing import Any

from aces_ci.agents.harnesses.base import GATEWAY_PROVIDERS, Harness, HarnessConversation, HarnessSpec, npm_stage
from aces_ci.agents.harnesses.opencode_log import DUMP, OpenCodeLog
from aces_ci.agents.sandboxed import Session
from aces_ci.llm.gateway.server import GatewaySession
from aces_ci.sandbox.box import Result
from aces_ci.sandbox.images import HOME, Layer

# Its skill and search tools need ripgrep, which it would otherwise try to download.
RIPGREP = "@vscode/ripgrep-linux-$cpu@1.18.0"
CONFIG_FOLDER = f"{HOME}/.config/opencode"
DATABASE = f"{HOME}/.local/share/opencode/opencode.db"
# In a folder that it cannot write to, it does not try to install its plugin library.
LOCK_CONFIG = f"install -d -m 555 {CONFIG_FOLDER}"
ARGUMENTS = "run --format json --auto --title trial --print-logs --log-level WARN"
UNAVAILABLE_SERVER = re.compile(r'message="server unavailable" key=(?P<name>\S+)')
LISTED_FILE = re.compile(r"^ +<location>(.*)</location>$", re.MULTILINE)
SWITCHES = {"OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1"} | {
    f"OPENCODE_DISABLE_{feature}": "1"
    for feature in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "EXTERNAL_SKILLS", "FFF")
}
BUILT_IN_SKILLS = {"customize-opencode"}


class OpenCodeConversation(HarnessConversation):
    log: OpenCodeLog

    def __init__(self, harness: Harness, session: Session, gateway: GatewaySession) -> None:
        super().__init__(harness, session, gateway)
        self.log = OpenCodeLog(harness.model_name)

    async def deliver(self, message: str) -> Result:
        command = f"{LOCK_CONFIG} && {self.spec.executable} {ARGUMENTS}"
        if self.resuming:
            command += " --continue"
        variables = SWITCHES | {"OPENCODE_CONFIG_CONTENT": json.dumps(self._config())}
        result = await self.session.run(command, stdin=message.encode(), env=variables)
        dump = await self.session.sandbox.run(shlex.join(["python3", "-I", "-c", DUMP, DATABASE]))
        self.log.read_new(dump.stdout)
        if dump.exit_code:
            self.log.unknown(f"Reading OpenCode's session {dump.failure}")
        if dump.exit_code and not result.exit_code:
            self.log.fault = f"left no readable session. Reading it {dump.failure}"
        if server := UNAVAILABLE_SERVER.search(result.stderr):
            self.log.fault = f"could not connect to the MCP server {server['name']}."
        return result

    def _config(self) -> dict[str, Any]:
        model = self.endpoint.model_id
        provider = self._provider()
        options = {"baseURL": f"{self.gateway.url}/v1", "apiKey": self.gateway.token}
        # It would not find a model that its own catalogue calls deprecated.
        models = {model: {"status": "active"}}
        hidden = BUILT_IN_SKILLS - {skill.name for skill in self.session.trial_input.skills}
        return {
            "share": "disabled",
            "snapshot": False,
            "enabled_providers": [provider],
            "provider": {provider: {"npm": f"@ai-sdk/{provider}", "options": options, "models": models}},
            "model": f"{provider}/{model}",
            "small_model": f"{provider}/{model}",
            "permission": {"websearch": "deny", "skill": dict.fromkeys(hidden, "deny")},
            "mcp": {server["name"]: _mcp_entry(server) for server in self.session.mcp_servers},
        }

    def _provider(self) -> str:
        """Names the SDK that it uses. Under a provider's own name it knows that provider's models."""
        return "openai-compatible" if self.endpoint.wire == "chat" else self.endpoint.dialect


class OpenCode(Harness):
    spec = HarnessSpec(
        name="opencode",
        package="opencode-linux",
        version="1.19.5",
        executable="/usr/local/bin/opencode",
        providers=GATEWAY_PROVIDERS,
        skills_folder=f"{CONFIG_FOLDER}/skills",
        own_paths=(f"{HOME}/.*/opencode", f"{HOME}/.cache/.bun*", "/tmp/opencode", "/tmp/.bun-*"),
        switches=SWITCHES,
        harbor_options={},
    )
    conversation = OpenCodeConversation

    def install(self, version: str) -> Layer:
        package = f"{self.spec.package}-$(echo $cpu | sed s/x64/x64-baseline/)@{version}"
        return Layer(stages=npm_stage(package, RIPGREP), steps="COPY --from=harness /harness/bin /usr/local/bin")

    def listed_skills(self, text: str) -> list[str]:
        if "</available_skills>" not in text:
            return []
        _, _, listing = text.rpartition("<available_skills>")
        return [self.folder_of(path) for path in LISTED_FILE.findall(listing)]


def _mcp_entry(server: dict[str, Any]) -> dict[str, Any]:
    if "url" in server:
        return {"type": "remote", "url": server["url"], "headers": server.get("headers", {}), "oauth": False}
    command = [server["command"], *server.get("args", ())]
    return {"type": "local", "command": command, "environment": server.get("env", {})}
