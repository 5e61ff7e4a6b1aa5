"""Outcomes for grading, written as a list of moves."""

import asyncio

from aces_ci.atif import AgentInfo, Observation, ObservationResult, Step, ToolCall, Trajectory
from aces_ci.evals.case import Case
from aces_ci.files import File
from aces_ci.grading.grader import grade
from aces_ci.results.trial import ProducedFile, TrialOutput
from aces_ci.skills.skill import Bundle
from tests.support.judge import ScriptedJudge

FOLDER = "/home/agent/.agents/skills/row-totals"
SKILL_TEXT = """---
name: row-totals
description: Adds up the rows of a ledger. Use when asked for a total.
---

# Row totals

Always run scripts/total.py on the ledger before answering.
Never round an amount, however small it may be.
"""
SKILL_MD, SCRIPT = f"{FOLDER}/SKILL.md", f"{FOLDER}/scripts/total.py"
ABSENT = f"cat: {SKILL_MD}: No such file or directory"
NUMBERED = "".join(f"{number:6}\t{line}\n" for number, line in enumerate(SKILL_TEXT.splitlines(), 1))


def bundle(**scripts):
    files = {"SKILL.md": SKILL_TEXT, "references/notes.md": "Ledgers are kept in whole cents.\n"}
    files |= {"scripts/total.py": "print('total')\n", **{f"scripts/{name}.sh": text for name, text in scripts.items()}}
    return Bundle("row-totals", "Adds up the rows.", {path: File(text.encode()) for path, text in files.items()})


def case(**fields):
    usual = {"prompt": "What is the total of ledger.csv?", "reference": "The total is 7431.", "activation": "expected"}
    return Case("total", **(usual | fields))


def call(tool, output="", say="", extra=None, **arguments):
    return {
        "source": "agent",
        "message": say,
        "tool_calls": [ToolCall(tool_call_id="c", function_name=tool, arguments=arguments)],
        "observation": Observation(results=[ObservationResult(source_call_id="c", content=output, extra=extra)]),
    }


def bash(command, output="", code=0, say=""):
    return call("bash", output, say, {"exit_code": code}, command=command)


def typed(screen, *keystrokes):
    calls = [ToolCall(tool_call_id=k, function_name="bash_command", arguments={"keystrokes": k}) for k in keystrokes]
    observation = Observation(results=[ObservationResult(content=screen)])
    return {"source": "agent", "message": "", "tool_calls": calls, "observation": observation}


def load(name="row-totals", say=""):
    return call("load_skill", f"Base directory: {FOLDER}\n\n{SKILL_TEXT}", say, name=name)


def outcome(*moves, files=None, extra=None, **fields):
    """A move is a step's fields, or a string that the agent says."""
    steps = [{"source": "user", "message": "What is the total of ledger.csv?"}]
    steps += [{"source": "agent", "message": move} if isinstance(move, str) else move for move in moves]
    trajectory = Trajectory(
        agent=AgentInfo(name="test", version="1"),
        steps=[Step(step_id=number, **step) for number, step in enumerate(steps, 1)],
        extra=extra,
    )
    produced = {path: ProducedFile(size=len(text or ""), text=text) for path, text in (files or {}).items()}
    return TrialOutput(trajectory=trajectory, files=produced, **fields)


def graded(result, of=None, skill=None, judge=None, **options):
    return asyncio.run(grade(of or case(), skill or bundle(), result, judge or ScriptedJudge(), **options))


def values(result, of=None, **options):
    return {name: score.value for name, score in graded(result, of, **options).scores.items()}
