"""How Copilot CLI lists skills and names its tools."""

import html
import re

from tests.support.wire.patches import adding_patch


class Dialect:
    @staticmethod
    def offers(tools):
        return {"bash", "read_bash"} <= tools

    def __init__(self, request):
        listed = re.findall(r"<name>(.*?)</name>\s*<description>(.*?)</description>", request.system, re.DOTALL)
        self.skills = {name: html.unescape(description) for name, description in listed}
        self._patches = any(tool.name == "apply_patch" for tool in request.tools)

    def call(self, name, arguments):
        if name == "load_skill":
            return "skill", {"skill": arguments["name"]}
        if name == "bash":
            return "bash", arguments | {"description": "Run it"}
        if name == "read_file":
            return "view", arguments
        if self._patches:
            return "apply_patch", {"input": adding_patch(**arguments)}
        return "create", {"path": arguments["path"], "file_text": arguments["content"]}

    def output(self, use, text):
        return re.sub(r"\n<shellId: \w+ completed with exit code 0>$", "", text)

    def said(self, text):
        """What the user typed, and the skill that was handed over with it."""
        if text.startswith("<skill-context"):
            skill = text.partition("Base directory for this skill: ")[2].removesuffix("</skill-context>")
            return "", f"Base directory: {skill}"
        return re.sub(r"(?s)<(current_datetime|system_reminder|system_notification)>.*?</\1>", "", text).strip(), ""
