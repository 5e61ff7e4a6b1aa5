"""The keyless scan of a FOLDER of real skills, beside its peers: python -m benchmarks.scan FOLDER

Two made-up catalogs are timed too, since published skills come without their scripts.
agnix and skills-ref are used if they are on PATH. Programs take turns and each one's best time counts,
so that a busy machine treats them alike.
"""

import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.catalogs import make_python_catalog, make_shell_catalog
from benchmarks.measure import ACES, against, measure, show

SCAN = [*ACES, "scan", "--format", "json"]
REPEATS = 3


def main(folder):
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for copy in range(10):
            shutil.copytree(folder, root / "tenfold" / str(copy), ignore=shutil.ignore_patterns(".git"))
        entries = json.loads(measure(SCAN, root / "tenfold/0").output)["skills"]
        skills = [entry for entry in entries if entry["kind"] == "skill"]
        best = best_runs(jobs_in(root, skills))
    for name, run in best.items():
        show(name, run)
    compare(best)
    describe(skills)


def jobs_in(root, skills):
    """Gives each job's command and folder, by name."""
    corpus = root / "tenfold/0"
    by_size = sorted((skill["path"] for skill in skills), key=lambda path: (corpus / path / "SKILL.md").stat().st_size)
    one = by_size[len(by_size) // 2]
    catalogs = {
        "corpus": corpus,
        "427 skills, 127 shell scripts": make_shell_catalog(root / "shell"),
        "100 skills, 300 Python scripts": make_python_catalog(root / "python"),
    }
    jobs = {name: (SCAN, catalog) for name, catalog in catalogs.items()}
    jobs["ten times the corpus"] = (SCAN, root / "tenfold")
    jobs["one skill"] = (SCAN, corpus / one)
    jobs["one skill, compared with the corpus"] = ([*SCAN, one], corpus)
    if shutil.which("agnix"):
        jobs |= {f"agnix, {name}": (["agnix", "."], catalog) for name, catalog in catalogs.items()}
    if shutil.which("agentskills"):
        jobs["skills-ref, one skill"] = (["agentskills", "validate", one], corpus)
    return jobs


def best_runs(jobs):
    rounds = [{name: measure(*job)._replace(output="") for name, job in jobs.items()} for _ in range(REPEATS)]
    return {name: min(runs[name] for runs in rounds) for name in jobs}


def compare(best):
    for name, run in best.items():
        if peer := best.get(f"agnix, {name}"):
            against(f"{name} / agnix", run.seconds / peer.seconds, 5)
    against("corpus, megabytes", best["corpus"].megabytes, 300)
    against("ten times the corpus / corpus", best["ten times the corpus"].seconds / best["corpus"].seconds, 12)
    against("one skill, seconds", best["one skill"].seconds, 0.35)


def describe(skills):
    severities = [[finding["severity"] for finding in skill["findings"]] for skill in skills]
    print(
        f"{len(skills)} skills: {sum('error' in found for found in severities)} with an error, "
        f"{sum(skill['scores']['structure'] < 70 for skill in skills)} scoring under 70, "
        f"a median of {statistics.median(found.count('warning') for found in severities):g} warnings"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
