"""The verifier of a task that was made from a case. It runs in the task's image, on the standard library alone."""

from __future__ import annotations

import json
import math
import os
import re
import subprocess
from pathlib import Path
from statistics import mean
from typing import Any

STARTED = "/opt/aces-started"
LOGS = Path("/logs/verifier")


def produced(glob: str) -> list[Path]:
    """Finds the files that were made or changed after the set-up. A bare name matches at any depth."""
    root = Path("/" if glob.startswith("/") else ".")
    pattern = glob.strip("/") if "/" in glob.rstrip("/") else f"**/{glob}"
    paths: list[Path] = []
    for path in root.glob(pattern):
        paths += path.rglob("*") if path.is_dir() else [path]
    started = Path(STARTED).stat().st_mtime_ns
    return [path for path in paths if path.is_file() and path.stat().st_ctime_ns > started]


def passes(check: dict[str, Any], answer: str) -> bool:
    kind = check["type"]
    if kind == "file_exists":
        return bool(produced(check["path"]))
    if kind == "file_not_exists":
        return not produced(check["path"])
    if check.get("path"):
        texts = [file.read_bytes().decode(errors="replace") for file in produced(check["path"])]
    else:
        texts = [answer]
    found = any(holds(check, text) for text in texts)
    if kind.startswith("not_"):
        return bool(texts) and not found
    return found


def holds(check: dict[str, Any], text: str) -> bool:
    """Tells whether a text has what a check looks for: every value, or for some types any one of them."""
    flags = sum(re.RegexFlag[flag.upper()] for flag in set(check.get("flags", "")) & set("ims"))
    matches = [re.search(pattern_for(check["type"], value), text, flags) for value in check["values"]]
    return all(matches) if check["type"] in ("contains", "regex") else any(matches)


def pattern_for(kind: str, value: str) -> str:
    if kind.endswith("regex"):
        return value
    if kind == "equals":
        return rf"\A\s*{re.escape(value.strip())}\s*\Z"
    return re.escape(value)


def graded(grader: dict[str, Any]) -> float:
    """Runs the custom grader, and gives the mean of its scores."""
    subprocess.run(grader["command"], env={**os.environ, **grader["env"]}, check=True)
    written = {}
    for file in list(LOGS.glob("reward.*")):
        written[file.suffix] = file.read_text()
        file.rename(LOGS / f"grader{file.suffix}")  # Harbor cannot read a nested reward
    reward = json.loads(written.get(".json") or "{}")
    named = reward.get("custom_metrics", reward)
    metrics = [value for name, value in named.items() if name not in grader["reserved"] and is_score(value)]
    if metrics and not grader["alone"]:
        return mean(map(clamped, metrics))
    return clamped(reward.get("overall", written.get(".txt")))


def is_score(value: Any) -> bool:
    """Tells a metric from a note or a flag beside it."""
    number: Any = value.get("score") if isinstance(value, dict) else value
    return type(number) in (int, float) and math.isfinite(number)


def clamped(value: Any) -> float:
    number = float(value["score"] if isinstance(value, dict) else value)
    return min(1, max(0, number))


def last_answer() -> str:
    log = Path("/logs/agent/trajectory.json")
    steps = json.loads(log.read_text())["steps"] if log.exists() else []
    for step in reversed(steps):
        message = step["message"]
        if step["source"] == "agent" and message:
            return message if isinstance(message, str) else json.dumps(message)
    return ""


def checks_score(checks: list[dict[str, Any]]) -> float:
    answer = last_answer()
    if not answer and not produced("*"):
        return 0  # doing nothing breaks no rule, but it earns nothing either
    return sum(passes(check, answer) for check in checks) / len(checks)


def main() -> None:
    plan = json.loads(Path("/tests/plan.json").read_text())
    scores = []
    if plan["checks"]:
        scores.append(checks_score(plan["checks"]))
    if plan["grader"]:
        scores.append(graded(plan["grader"]))
    if not scores:
        raise SystemExit("Nothing in this case can be decided in code. Grade the trajectory with `aces-ci grade`.")
    name = "reward" if plan["whole"] else "partial_reward"
    (LOGS / "reward.json").write_text(json.dumps({name: mean(scores)}))


if __name__ == "__main__":
    main()
