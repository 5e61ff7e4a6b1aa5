"""The overhead of live runs, beside agent-skills-eval and at scale: python -m benchmarks.live"""

import json
import shutil
import tempfile
from collections import deque
from pathlib import Path

from benchmarks.catalogs import make_catalog
from benchmarks.measure import ACES, Counting, against, measure, show
from tests.support.model_server import ModelServer

DELAY, REPEATS = 2, 2
LARGE = ("--max-rounds", 2, "--max-trials", 100_000)


def run(folder, server, *flags):
    model = ("--agent", "inline", "--model", "openai/gpt-5.5", "--base-url", f"{server.url}/v1")
    shutil.rmtree(folder / ".aces", ignore_errors=True)
    return measure([*ACES, "run", "skills", *model, *flags], folder, server)


def one_round(folder):
    make_catalog(folder, 1, cases=10)
    with ModelServer(Counting(), delay=DELAY) as server:
        ours = min(run(folder, server, "--max-rounds", 1) for _ in range(REPEATS))
        show(f"10 cases, 1 round, a {DELAY} s model", ours)
        if peer := shutil.which("agent-skills-eval"):
            command = [peer, "skills", "--target", "m", "--baseline", "--base-url", f"{server.url}/v1"]
            server.model = PeerJudge()
            theirs = min(measure(command, folder, server, {"OPENAI_API_KEY": "dummy"}) for _ in range(REPEATS))
            show("agent-skills-eval, the same cases", theirs)
            against("  ours / theirs", ours.seconds / theirs.seconds, 0.5)


class PeerJudge(Counting):
    """Answers agent-skills-eval's judge in its own format, so that it has no reason to retry."""

    async def complete(self, request):
        reply = await super().complete(request)
        results = {"assertion_results": [{"text": "check", "passed": True, "evidence": "seen"}]}
        return type(reply)(json.dumps(results)) if "assertion_results" in str(request) else reply


def at_scale(folder):
    with ModelServer(Counting()) as server:
        server.requests = deque(maxlen=0)  # Keeping them would slow the server as the run grows.
        paper = run(make_catalog(folder / "paper", 64, cases=15), server, *LARGE)
        show("64 skills, 960 cases, 2 rounds, an instant model", paper)
        against("  seconds", paper.seconds, 60)
        against("  megabytes", paper.megabytes, 500)
        tenfold = run(make_catalog(folder / "tenfold", 640, cases=15), server, *LARGE)
        show("ten times that", tenfold)
        against("  time / the smaller run's", tenfold.seconds / paper.seconds, 10)
        against("  memory / the smaller run's", tenfold.megabytes / paper.megabytes, 10)


def main():
    with tempfile.TemporaryDirectory() as temporary:
        one_round(Path(temporary, "small"))
        at_scale(Path(temporary))


if __name__ == "__main__":
    main()
