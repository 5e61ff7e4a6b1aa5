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
    with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryDirectory() as scripted:
        with_scripts = {
            "427 skills, 127 shell scripts": make_shell_catalog(Path(scripted, "shell")),
            "100 skills, 300 Python scripts": make_python_catalog(Path(scripted, "python")),
        }
        tenfold = Path(temporary)
        for copy in range(10):
            shutil.copytree(folder, tenfold / str(copy), ignore=shutil.ignore_patterns(".git"))
        corpus = tenfold / "0"
        entries = json.loads(measure(SCAN, corpus).output)["skills"]
        skills = [entry for entry in entries if entry["kind"] == "skill"]
        by_size = sorted((skill["path"] for skill in skills), key=lambda p: (corpus / p / "SKILL.md").stat().st_size)
        one = by_size[len(by_size) // 2]
        jobs = {
            "corpus": (SCAN, corpus),
            "ten times the corpus": (SCAN, tenfold),
            "one skill": (SCAN, corpus / one),
            "one skill, compared with the corpus": ([*SCAN, one], corpus),
        }
        peers = {
            "agnix, corpus": (["agnix", "."], corpus),
            "skills-ref, one skill": (["agentskills", "validate", one], corpus),
        }
        for name, catalog in with_scripts.items():
            jobs[name] = (SCAN, catalog)
            peers[f"agnix, {name}"] = (["agnix", "."], catalog)
        jobs |= {name: job for name, job in peers.items() if shutil.which(job[0][0])}
        rounds = [{name: measure(*job)._replace(output="") for name, job in jobs.items()} for _ in range(REPEATS)]

    best = {name: min(runs[name] for runs in rounds) for name in jobs}
    for name, run in best.items():
        show(name, run)
    if "agnix, corpus" in best:
        against("corpus / agnix", best["corpus"].seconds / best["agnix, corpus"].seconds, 5)
    against("corpus, megabytes", best["corpus"].megabytes, 300)
    against("ten times the corpus / corpus", best["ten times the corpus"].seconds / best["corpus"].seconds, 12)
    against("one skill, seconds", best["one skill"].seconds, 0.35)
    severities = [[finding["severity"] for finding in skill["findings"]] for skill in skills]
    print(
        f"{len(skills)} skills: {sum('error' in found for found in severities)} with an error, "
        f"{sum(skill['scores']['structure'] < 70 for skill in skills)} scoring under 70, "
        f"a median of {statistics.median(found.count('warning') for found in severities):g} warnings"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
