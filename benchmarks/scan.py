"""Speed, memory and false alarms of the keyless scan: `python benchmarks/scan.py FOLDER [--agnix PROGRAM]`.

FOLDER holds real skills. Programs take turns and each one's best time counts, so that a busy machine treats them alike.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SCAN = [sys.executable, "-m", "aces_ci", "scan", "--no-rubric", "--format", "json"]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Of the largest process."""


def measure(command: list[str], folder: Path, scratch: Path) -> Run:
    # An installed package has its bytecode; a checkout may not.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    with (scratch / "output").open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{command[0]} exited with {process.returncode}")
    return Run(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--agnix", default=shutil.which("agnix"), help="from `pip install agnix`")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if not arguments.agnix:
        parser.error("agnix is not on PATH; install it, or name it with --agnix")

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for copy in range(10):
            shutil.copytree(arguments.folder, scratch / f"tenfold/{copy}", ignore=shutil.ignore_patterns(".git"))
        corpus = scratch / "tenfold/0"
        measure(SCAN, corpus, scratch)
        skills = json.loads((scratch / "output").read_text())["skills"]
        typical = sorted((skill["path"] for skill in skills), key=lambda p: (corpus / p / "SKILL.md").stat().st_size)
        one = typical[len(typical) // 2]
        jobs = {
            "agnix": ([arguments.agnix, "."], corpus),
            "corpus": (SCAN, corpus),
            "one skill": (SCAN, corpus / one),
            "one skill, compared with the corpus": ([*SCAN, one], corpus),
            "ten times the corpus": (SCAN, scratch / "tenfold"),
        }
        rounds = [{name: measure(*job, scratch) for name, job in jobs.items()} for _ in range(arguments.repeats)]

    best = {name: min(runs[name] for runs in rounds) for name in jobs}
    for name, run in best.items():
        print(f"{name:36} {run.seconds:7.2f} s {run.cpu_seconds:7.2f} s of CPU {run.megabytes:6.0f} MB")
    for slow, fast, target in (("corpus", "agnix", 5), ("ten times the corpus", "corpus", 12)):
        wall, cpu = (best[slow][column] / best[fast][column] for column in (0, 1))
        print(f"{slow} / {fast}: {wall:.1f} ({cpu:.1f} in CPU time); the target is at most {target}")
    severities = [[finding["severity"] for finding in skill["findings"]] for skill in skills]
    print(
        f"{len(skills)} skills on {os.cpu_count()} cores: "
        f"{sum('error' in found for found in severities)} with an error, "
        f"{sum(skill['scores']['structure'] < 70 for skill in skills)} scoring under 70, "
        f"a median of {statistics.median(found.count('warning') for found in severities):g} warnings"
    )


if __name__ == "__main__":
    main()
