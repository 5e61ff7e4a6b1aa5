"""How Claude Code lists skills and names its tools."""

import re

REMINDER = re.compile(r"\s*<system-reminder>.*?</system-reminder>\s*", re.DOTALL)


class Dialect:
    @staticmethod
    def offers(tools):
        return {"Bash", "Skill"} <= tools

    def __init__(self, request):
        listing = re.search(r"with the Skill tool:\n+((?:- .*\n?)+)", f"{request.system}\n{request.messages[0].text}")
        self.skills = dict(
            re.findall(r"^- ([\w.-]+(?::[\w.-]+)?)[^:\n]*: (.*)$", listing[1] if listing else "", re.MULTILINE)
        )

    def call(self, name, arguments):
        if name == "load_skill":
            return "Skill", {"skill": arguments["name"]}
        if name == "bash":
            return "Bash", arguments
        path = {"file_path": arguments["path"]}
        return ("Read", path) if name == "read_file" else ("Write", path | {"content": arguments["content"]})

    def output(self, use, text):
        text = REMINDER.sub("", text)
        return re.sub(r"(?m)^ *\d+[\t→]", "", text) if use.name == "read_file" else text

    def said(self, text):
        """What the user typed, and the skill that was handed over with it."""
        typed, found, skill = REMINDER.sub("", text).partition("Base directory for this skill: ")
        arguments = re.search(r"<command-args>(.*)</command-args>", typed, re.DOTALL)
        skill = skill.partition("\n\nARGUMENTS: ")[0]
        return (arguments[1] if arguments else typed).strip(), found and f"Base directory: {skill}"
