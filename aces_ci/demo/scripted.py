"""A stand-in for a language model, for the demo and the tests.

It has a few fixed habits and no knowledge. It acts only on the request it is sent, so it cannot know its arm:
load a listed skill whose description fits the question, run the command that the skill gives, read the files
that the question names, then answer with the line it has seen that fits the question best.
"""

import re
import shlex

from aces_ci.llm.model import Reply, Request, ToolUse
from aces_ci.results.trial import Usage

SHARED_WORDS_NEEDED = 2
COMMON_WORDS = frozenset(
    {"the", "and", "for", "with", "what", "which", "when", "use", "does", "that", "this", "from", "are", "how", "our"}
    | {"you", "your", "its", "into", "about", "asked", "user", "skill", "see", "not", "has", "who", "can"}
)
LISTED_SKILL = re.compile(r"^- ([\w.-]+): (.+)$", re.MULTILINE)
COMMAND = re.compile(r"^```(?:sh|bash)\n(.+)$", re.MULTILINE)
BASE_DIRECTORY = re.compile(r"Base directory[^:\n]*: (\S+)")
FILE_NAME = re.compile(r"\b[\w/-]+\.(?:txt|csv|md|json|log)\b")
FRONTMATTER = re.compile(r"^---\n.*?\n---$", re.MULTILINE | re.DOTALL)


class ScriptedModel:
    name = "scripted-stand-in"

    async def complete(self, request: Request) -> Reply:
        move = self._next_move(request)
        text, uses = (move, ()) if isinstance(move, str) else ("", (move,))
        sent = len(request.system) + sum(len(message.text) for message in request.messages)
        return Reply(text, uses, Usage(calls=1, input_tokens=sent // 4, output_tokens=len(str(move)) // 4))

    def _next_move(self, request: Request) -> str | ToolUse:
        question, _, attached = request.messages[0].text.partition("\n\n")
        offered = {tool.name for tool in request.tools}
        made = [use for message in request.messages for use in message.tool_uses]
        outputs = {message.answers: message.text for message in request.messages if message.role == "tool"}

        def results(tool: str) -> list[str]:
            return [outputs.get(use.id, "") for use in made if use.name == tool]

        def use(tool: str, **arguments: str) -> ToolUse:
            return ToolUse(f"call_{len(made) + 1}", tool, arguments)

        if "load_skill" in offered and not made and (name := _fitting_skill(question, request.system)):
            return use("load_skill", name=name)
        guidance = "\n".join(results("load_skill")) if "load_skill" in offered else request.system
        if "bash" in offered and not results("bash") and (command := _command(question, guidance)):
            return use("bash", command=command)
        if "read_file" in offered and not results("read_file") and (file := FILE_NAME.search(question)):
            return use("read_file", path=file[0])
        # Like a real model, it trusts a skill over what it finds for itself.
        sources = [*results("bash"), guidance, *results("read_file"), attached]
        return next(filter(None, (_fitting_line(question, source) for source in sources)), "I do not know.")


def _shared_words(one: str, other: str) -> int:
    words = [set(re.findall(r"\w{3,}", FILE_NAME.sub("", text).lower())) - COMMON_WORDS for text in (one, other)]
    return len(words[0] & words[1])


def _fitting_skill(question: str, system: str) -> str | None:
    fits = {name: _shared_words(question, f"{name} {about}") for name, about in LISTED_SKILL.findall(system)}
    best = max(fits, key=lambda name: fits[name], default=None)
    return best if best and fits[best] >= SHARED_WORDS_NEEDED else None


def _command(question: str, guidance: str) -> str | None:
    """The skill's first command, with any `<placeholder>` filled by what the question quotes."""
    command, folder = COMMAND.search(guidance), BASE_DIRECTORY.search(guidance)
    if not command or not folder:
        return None
    quoted = re.search(r"`([^`]+)`", question)
    filled = re.sub(r"<[\w-]+>", lambda _: shlex.quote(quoted[1] if quoted else ""), command[1])
    return filled.replace("scripts/", f"{folder[1]}/scripts/")


def _fitting_line(question: str, source: str) -> str | None:
    lines = FRONTMATTER.sub("", source).splitlines()
    best = max(lines, key=lambda line: _shared_words(question, line), default="")
    return best.strip("-* \t") if _shared_words(question, best) >= SHARED_WORDS_NEEDED else None
