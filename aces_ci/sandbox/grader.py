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


async def run_in(sandbox: Sandbox, grader: Grader, entry: dict[str, Any], trajectory: Trajectory) -> dict[str, Score]:
    """Runs the grader in a sandbox that has been cleared of the agent's processes, and reads its reward."""
    env = {**PATHS, "HOME": GRADER_HOME, "PATH": None}
    await sandbox.stop()
    # The agent may have removed its own permission to enter the working directory.
    cleaned = await sandbox.run(f"chmod u+rwx {shlex.quote(sandbox.workdir)}; {CLEAN}", env=env, cwd="/")
    if cleaned.exit_code:
        raise TrialLost(f"Clearing the grader's folders {cleaned.failure}")
    files = {f"/tests/{path}": file for path, file in grader.files.items()}
    files[PATHS["HARBOR_ENTRY_JSON"]] = File(to_json(entry))
    files[PATHS["HARBOR_ATIF_PATH"]] = File(trajectory.to_json().encode())
    await sandbox.put(files)
    command = shlex.join(grader.command)
    result = await sandbox.run(command, env=env, limit=2**16, until=lambda: asyncio.sleep(GRADER_SECONDS))
    if result.exit_code:
        raise GraderFailed(f"The custom grader {grader.script} {result.failure}")
    rewards = await sandbox.read("/logs/verifier/reward.*")
    return read_reward(rewards.get(PATHS["HARBOR_REWARD_JSON"]), rewards.get(PATHS["HARBOR_REWARD_TXT"]), grader)


def read_reward(as_json: bytes | None, as_text: bytes | None, grader: Grader) -> dict[str, Score]:
    """Reads the custom metrics by name, or only `overall` in `custom_only` mode."""
    try:
        reward = json.loads(as_json) if as_json else {}
        values = _written_values(reward, as_text, grader)
    except (ValueError, AttributeError, RecursionError):
        raise GraderFailed(f"The custom grader {grader.script} wrote a reward that cannot be read.") from None
    details = reward.get("details")
    scores = {}
    for name, value in values.items():
        if score := _score(value, details.get(name) if isinstance(details, dict) else None):
            scores[_text(name, 100)] = score
    if not scores:
        wanted = "`overall`" if grader.mode == "custom_only" else "`custom_metrics`"
        raise GraderFailed(f"The custom grader {grader.script} gave no score. Write {wanted} to $HARBOR_REWARD_JSON.")
    if len(scores) > MAX_METRICS:
        raise GraderFailed(f"The custom grader {grader.script} gave {len(scores)} metrics. Give at most {MAX_METRICS}.")
    return scores


def _written_values(reward: dict[str, Any], as_text: bytes | None, grader: Grader) -> dict[str, Any]:
    if grader.mode != "custom_only":
        metrics = reward.get("custom_metrics", reward)
        return {name: value for name, value in metrics.items() if name not in RESERVED}
    if (overall := reward.get("overall")) is not None:
        return {"overall": overall}
    return {"overall": float(as_text)} if as_text else {}


def _score(value: Any, detail: Any) -> Score | None:
    """Reads a number, or an object with a `score`. Either it or the metric's `detail` may give a `reason`."""
    number: Any = value.get("score") if isinstance(value, dict) else value
    if not _is_number(number):
        return None
    reasons = [str(note["reason"]) for note in (value, detail) if isinstance(note, dict) and note.get("reason")]
    return Score(value=min(1, max(0, number)), evidence=[_text(reason, 1000) for reason in reasons])


def _is_number(value: Any) -> bool:
    """Leaves out booleans, as the reward format does."""
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _text(text: str, limit: int) -> str:
    return text[:limit].encode(errors="replace").decode()
