"""The verifier of a task that was made from a case. It runs in the task's image, on the standard library alone."""

from __future__ import annotations

import json
import os
import re
import subprocess
from pathlib import Path
from statistics import mean
from typing import Any

STARTED = "/opt/aces-started"
LOGS = Path("/logs/verifier")


def produced(glob: str) -> list[Path]:
    """The files that were made or changed after the set-up. A bare name matches at any depth."""
    root = Path("/" if glob.startswith("/") else ".")
    found = root.glob(glob.strip("/") if "/" in glob.rstrip("/") else f"**/{glob}")
    files = [file for path in found for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    return [file for file in files if file.stat().st_ctime_ns > Path(STARTED).stat().st_mtime_ns]


def passes(check: dict[str, Any], answer: str) -> bool:
    kind, files = str(check["type"]), produced(check["path"]) if check.get("path") else None
    if kind.startswith("file_"):
        return bool(files) == (kind == "file_exists")
    flags = sum(re.RegexFlag[flag.upper()] for flag in set(check.get("flags", "")) & set("ims"))
    form = r"\A\s*{}\s*\Z" if kind == "equals" else "{}"
    values = [value.strip() if kind == "equals" else value for value in check["values"]]
    patterns = [value if kind.endswith("regex") else form.format(re.escape(value)) for value in values]
    texts = [answer] if files is None else [file.read_bytes().decode(errors="replace") for file in files]
    found = [[bool(re.search(pattern, text, flags)) for pattern in patterns] for text in texts]
    if kind.startswith("not_"):
        return bool(found) and not any(map(any, found))
    return any(map(all if kind in ("contains", "regex") else any, found))


def graded(grader: dict[str, Any]) -> float:
    """Harbor cannot read a grader's nested reward, so that is set aside."""
    subprocess.run(grader["command"], env={**os.environ, **grader["env"]}, check=True)
    kept = {file.suffix: file.rename(LOGS / f"grader{file.suffix}").read_text() for file in LOGS.glob("reward.*")}
    reward = json.loads(kept.get(".json") or "{}")
    named = [value for name, value in reward.get("custom_metrics", reward).items() if name not in grader["reserved"]]
    values = named if named and not grader["alone"] else [reward.get("overall", kept.get(".txt"))]
    return mean(min(1, max(0, float(value["score"] if isinstance(value, dict) else value))) for value in values)


if __name__ == "__main__":
    plan, log = json.loads(Path("/tests/plan.json").read_text()), Path("/logs/agent/trajectory.json")
    steps = json.loads(log.read_text())["steps"] if log.exists() else []
    said = [step["message"] for step in steps if step["source"] == "agent" and step["message"]]
    answer = "" if not said else said[-1] if isinstance(said[-1], str) else json.dumps(said[-1])
    # Doing nothing breaks no rule, but it earns nothing either.
    results = [bool(answer or produced("*")) and passes(check, answer) for check in plan["checks"]]
    scores = ([sum(results) / len(results)] if results else []) + ([graded(plan["grader"])] if plan["grader"] else [])
    if not scores:
        raise SystemExit("Nothing in this case can be decided in code. Grade the trajectory with `aces-ci grade`.")
    (LOGS / "reward.json").write_text(json.dumps({"reward" if plan["whole"] else "partial_reward": mean(scores)}))
