"""Measures a skill from Python, with a model of your own and progress events."""

from pathlib import Path

import aces_ci


def look_up(request: aces_ci.Request) -> str:
    """Call any model here. This one repeats the line of its instructions that best fits the question."""
    asked = set(request.messages[0].text.split())
    facts = [line for line in request.system.splitlines() if line.startswith("- ")]
    return max(facts, key=lambda line: len(asked & set(line.split())), default="I do not know.")


report = aces_ci.evaluate(
    Path(__file__).parent / "skills" / "service-directory",
    agent="inline",
    model=aces_ci.FunctionModel("look-up-1", look_up),
    on_event=lambda event: print(event.message) if event.kind == "round" else None,
)
lift = report.skills[0].live[0].lift["task"]
print(f"{report.verdict}: {lift.mean:+.2f} ({lift.low:+.2f} to {lift.high:+.2f})")
