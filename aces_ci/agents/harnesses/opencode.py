"""OpenCode."""

import json
import re
import shlex
from typing import Any

from aces_ci.agents.harnesses.base import DOWNLOAD_STAGE, Harness
from aces_ci.agents.harnesses.log import Log
from aces_ci.agents.harnesses.opencode_log import DUMP, OpenCodeLog
from aces_ci.agents.sandboxed import Session
from aces_ci.llm.endpoint import PROVIDERS
from aces_ci.llm.gateway.server import GatewaySession
from aces_ci.sandbox.box import Result
from aces_ci.sandbox.images import HOME, Layer

# Its skill and search tools need ripgrep, which it would otherwise try to download.
RIPGREP_VERSION = "1.18.0"
# Removing npm's 20,000 files again spares the engine from storing them.
DOWNLOAD = """RUN apt-get update -qq \\
 && apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io npm >/dev/null \\
 && mkdir /harness /tmp/npm && cd /tmp/npm && cpu=$(node -p process.arch) \\
 && npm pack --cache . {package}-$(echo $cpu | sed s/x64/x64-baseline/)@{version} \\
      @vscode/ripgrep-linux-$cpu@{ripgrep} \\
 && for file in *.tgz; do tar -xzf $file -C /harness --strip-components 2 package/bin; done \\
 && chmod 755 /harness/* && rm -r /tmp/npm /usr/share/nodejs"""
CONFIG_FOLDER = f"{HOME}/.config/opencode"
DATABASE = f"{HOME}/.local/share/opencode/opencode.db"
# In a folder that it cannot write to, it does not try to install its plugin library.
COMMAND = (
    f"install -d -m 555 {CONFIG_FOLDER} && "
    "/usr/local/bin/opencode run --format json --auto --title trial --print-logs --log-level WARN"
)
SWITCHES = {"OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1"} | {
    f"OPENCODE_DISABLE_{feature}": "1"
    for feature in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "EXTERNAL_SKILLS", "FFF")
}
BUILT_IN_SKILLS = {"customize-opencode"}


class OpenCode(Harness):
    name = "opencode"
    package = "opencode-linux"
    skills_folder = f"{CONFIG_FOLDER}/skills"
    own_paths = (f"{HOME}/.*/opencode", f"{HOME}/.cache/.bun*", "/tmp/opencode", "/tmp/.bun-*")

    def install(self, version: str) -> Layer:
        download = DOWNLOAD.format(package=self.package, version=version, ripgrep=RIPGREP_VERSION)
        return Layer(stages=f"{DOWNLOAD_STAGE}\n{download}", steps="COPY --from=harness /harness /usr/local/bin")

    async def drive(self, session: Session, ticket: GatewaySession) -> tuple[Result, Log]:
        prompt, model = session.assignment.prompt, self.endpoint.model_id
        # Under a provider's own name it knows that provider's models, and speaks Responses to OpenAI.
        native = self.endpoint.dialect == "anthropic" or self.endpoint.base_url == PROVIDERS["openai"].url
        provider = self.endpoint.dialect if native else "openai-compatible"
        options = {"baseURL": f"{ticket.url}/v1", "apiKey": ticket.token}
        hidden = BUILT_IN_SKILLS - {skill.name for skill in session.assignment.skills}
        config = {
            "share": "disabled",
            "snapshot": False,
            "enabled_providers": [provider],
            "provider": {provider: {"npm": f"@ai-sdk/{provider}", "options": options, "models": {model: {}}}},
            "model": f"{provider}/{model}",
            "small_model": f"{provider}/{model}",
            "permission": {"websearch": "deny", "skill": dict.fromkeys(hidden, "deny")},
            "mcp": {server["name"]: _mcp_entry(server) for server in session.mcp_servers},
        }
        variables = SWITCHES | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
        result = await session.run(COMMAND, stdin=prompt.encode(), env=variables)
        dump = await session.box.run(shlex.join(["python3", "-I", "-c", DUMP, DATABASE]))
        log = OpenCodeLog(prompt, self.model_name)
        log.read(dump.stdout, log.understand)
        if dump.exit_code and not result.exit_code:
            log.fault = f"left no readable session. Reading it {dump.failure}"
        if server := re.search(r'message="server unavailable" key=(\S+)', result.stderr):
            log.fault = f"could not connect to the MCP server {server[1]}."
        return result, log

    def listed_skills(self, text: str) -> list[str] | None:
        listing = text.rpartition("<available_skills>")[2] if "</available_skills>" in text else ""
        return [self.folder_of(path) for path in re.findall(r"^ +<location>(.*)</location>$", listing, re.MULTILINE)]


def _mcp_entry(server: dict[str, Any]) -> dict[str, Any]:
    if "url" in server:
        return {"type": "remote", "url": server["url"], "headers": server.get("headers", {}), "oauth": False}
    command = [server["command"], *server.get("args", ())]
    return {"type": "local", "command": command, "environment": server.get("env", {})}
