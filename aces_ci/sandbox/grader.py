"""A skill's own grader: what it is given, and how its reward is read."""

import asyncio
import json
import math
import shlex
from typing import Any

from pydantic_core import to_json

from aces_ci.atif import Trajectory
from aces_ci.errors import GraderFailed, TrialLost
from aces_ci.evals.case import Grader
from aces_ci.files import File
from aces_ci.results.trial import METRICS, Score
from aces_ci.sandbox.box import Sandbox

FOLDERS = ("/tests", "/logs")
GRADER_SECONDS = 180
MAX_METRICS = 50
RESERVED = frozenset(
    {*METRICS, "details", "entry_id", "evaluation_errors", "evaluation_status", "has_skill", "metric_set", "metrics"}
    | {"overall", "trajectory_source"}
)
PATHS = {
    "HARBOR_ATIF_PATH": "/logs/agent/trajectory.json",
    "HARBOR_ENTRY_JSON": "/tests/entry.json",
    "HARBOR_REWARD_JSON": "/logs/verifier/reward.json",
    "HARBOR_REWARD_TXT": "/logs/verifier/reward.txt",
    "HARBOR_LOGS_DIR": "/logs",
    "HARBOR_AGENT_LOGS_DIR": "/logs/agent",
    "HARBOR_VERIFIER_DIR": "/logs/verifier",
    "HARBOR_TESTS_DIR": "/tests",
    "HARBOR_GRADER": "/tests/grader.py",
    "HARBOR_GRADER_SH": "/tests/grader.sh",
}
# Python and the shell load code from HOME and PATH, where the agent could have left some.
GRADER_HOME = "/logs/home"
CLEAN = f"chmod -R u+rwx /tests /logs; find /tests /logs -mindepth 1 -delete && mkdir /logs/verifier {GRADER_HOME}"


async def run_in(box: Sandbox, grader: Grader, entry: dict[str, Any], trajectory: Trajectory) -> dict[str, Score]:
    env = {**PATHS, "HOME": GRADER_HOME, "PATH": None}
    await box.stop()
    # The agent may have removed its own permission to enter the working directory.
    if (cleaned := await box.run(f"chmod u+rwx {shlex.quote(box.workdir)}; {CLEAN}", env=env, cwd="/")).exit_code:
        raise TrialLost(f"Clearing the grader's folders {cleaned.failure}")
    await box.put(
        {f"/tests/{path}": file for path, file in grader.files.items()}
        | {
            PATHS["HARBOR_ENTRY_JSON"]: File(to_json(entry)),
            PATHS["HARBOR_ATIF_PATH"]: File(trajectory.to_json().encode()),
        }
    )
    command = shlex.join(grader.command)
    result = await box.run(command, env=env, limit=2**16, until=lambda: asyncio.sleep(GRADER_SECONDS))
    if result.exit_code:
        raise GraderFailed(f"The custom grader {grader.script} {result.failure}")
    rewards = await box.read("/logs/verifier/reward.*")
    return read_reward(rewards.get(PATHS["HARBOR_REWARD_JSON"]), rewards.get(PATHS["HARBOR_REWARD_TXT"]), grader)


def read_reward(as_json: bytes | None, as_text: bytes | None, grader: Grader) -> dict[str, Score]:
    """The custom metrics by name, or only `overall` in `custom_only` mode."""
    try:
        reward = json.loads(as_json) if as_json else {}
        details = reward.get("details")
        if grader.mode == "custom_only":
            values = {"overall": reward["overall"] if "overall" in reward else float(as_text or "nan")}
        else:
            values = {
                name: value for name, value in reward.get("custom_metrics", reward).items() if name not in RESERVED
            }
    except (ValueError, AttributeError, RecursionError):
        raise GraderFailed(f"The custom grader {grader.script} wrote a reward that cannot be read.") from None
    scores = {}
    for name, value in list(values.items())[:MAX_METRICS]:
        number = value.get("score") if isinstance(value, dict) else value
        if type(number) is int or (type(number) is float and math.isfinite(number)):
            notes = [value, details.get(name) if isinstance(details, dict) else None]
            reasons = [str(note["reason"]) for note in notes if isinstance(note, dict) and note.get("reason")]
            scores[_text(name, 100)] = Score(value=min(1, max(0, number)), evidence=[_text(r, 1000) for r in reasons])
    if not scores:
        wanted = "`overall`" if grader.mode == "custom_only" else "`custom_metrics`"
        raise GraderFailed(f"The custom grader {grader.script} gave no score. Write {wanted} to $HARBOR_REWARD_JSON.")
    return scores


def _text(text: str, limit: int) -> str:
    return text[:limit].encode(errors="replace").decode()
