"""The gate on real models' scores, through the real pipeline: python -m benchmarks.replay CASES.jsonl [SUITES]

Each line of the file has a `source`, and a case's scores `with` a skill and `without` it. Equally many suites of each
size are drawn from each source. A trial's score is a random pick from its case's list for that arm.
"""

import contextlib
import json
import math
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from aces_ci.sandbox.containers import capacity_for
from tests.support.scored import ScoredModel, gate, scored_cases, scored_skill

SIZES = (1, 2, 3, 4, 5, 8)
POINTS = 40
"""Checks a case, so scores are rounded to fortieths."""
MEDIAN_SECONDS, LOG_SPREAD = 180, 0.67
"""Of recorded Claude Code trials, whose quartiles are 112 and 278 seconds."""
SPEED_UP = 200
LISTS = {
    "new": {"new": "with", None: "without"},
    "harmless": {"new": "with", "old": "with", None: "without"},
    "gutting": {"new": "without", "old": "with", None: "without"},
}


@dataclass(frozen=True)
class Ended:
    true_lift: float
    blocked: bool
    trials: int
    minutes: float


def read_sources(file):
    sources = {}
    for case in map(json.loads, Path(file).read_text().splitlines()):
        rounded = {arm: [round(score * POINTS) / POINTS for score in case[arm]] for arm in ("with", "without")}
        sources.setdefault(case["source"], []).append(rounded)
    return list(sources.values())


def draw(sources, sizes, each):
    rng = random.Random(2027)
    return [rng.sample(cases, size) for cases in sources for size in sizes for _ in range(each)]


def true_lift(suite):
    return fmean(fmean(case["with"]) - fmean(case["without"]) for case in suite)


def replay(kind, suite, seed, timed=False):
    rng = random.Random(seed)
    model = ScoredModel(
        lambda arm, case: rng.choice(suite[case][LISTS[kind][arm]]),
        POINTS,
        lambda *_: rng.lognormvariate(math.log(MEDIAN_SECONDS), LOG_SPREAD) / SPEED_UP if timed else 0,
    )
    slots = capacity_for(16 * 10**9, cpus=4)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        root, cases = Path.cwd(), scored_cases(len(suite), POINTS)
        old = None if kind == "new" else scored_skill(root / "old/points", "old", cases)
        new, started = scored_skill(root / "new/points", "new", cases), time.monotonic()
        report = gate(root, model, new, old, concurrency=slots)
    return Ended(true_lift(suite), report.blocks, len(model.calls), (time.monotonic() - started) * SPEED_UP / 60)


def passes_within_ten_edits(cases, seed):
    """A skill with no effect on coin-flip cases gets a one-word edit each time that it is blocked."""
    rng = random.Random(seed)
    model = ScoredModel(lambda *_: rng.random() < 0.5, points=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        root = Path.cwd()
        edits = (scored_skill(root / "points", "new", scored_cases(cases, 1), f"word{n}") for n in range(11))
        return any(not gate(root, model, skill).blocks for skill in edits)


def show(label, runs):
    blocked, trials = fmean(run.blocked for run in runs), fmean(run.trials for run in runs)
    print(f"{label:42} {len(runs):5} suites  {1 - blocked:6.1%} pass  {blocked:6.1%} blocked  {trials:5.1f} trials")


def main(file, each=60):
    sources, each = read_sources(file), int(each)
    suites = draw(sources, SIZES, each)
    with ProcessPoolExecutor() as pool:

        def run_all(kind, suites, timed=False):
            count = len(suites)
            return list(pool.map(replay, [kind] * count, suites, range(count), [timed] * count, chunksize=8))

        new = run_all("new", suites)
        show("New, true lift over 0.15", [run for run in new if run.true_lift > 0.15])
        show("New, true lift of 0.05 to 0.15", [run for run in new if 0.05 < run.true_lift <= 0.15])
        show("New, true lift of 0.05 or less", [run for run in new if run.true_lift <= 0.05])
        show("Harmless edits", run_all("harmless", suites))
        show("Gutting edits, true lift over 0.15", run_all("gutting", [s for s in suites if true_lift(s) > 0.15]))
        timed = run_all("harmless", draw(sources, [8], 6), timed=True)
        print(
            f"A harmless edit of 8 cases, at real trial times: {median(run.minutes for run in timed):.1f} min, median"
        )
        passes = list(pool.map(passes_within_ten_edits, [4] * each * 5, range(each * 5), chunksize=8))
        print(f"No effect, passes within ten one-word edits: {fmean(passes):.1%} of {len(passes)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
