"""Times the action's cold build, a scan-only run of a one-skill pull request in its container, and a cancellation.

Needs Docker. From the repository's root: python -m benchmarks.action
"""

import signal
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from tests.support.github_server import GitHubServer
from tests.support.live import copy_examples
from tests.support.model_server import ModelServer
from tests.support.runner import Project, build_image

IMAGE = "aces-ci-action:benchmark"
RUNS = 7
TARGETS = {"cold build, s": 20, "scan in the container, s": 1, "API requests": 6, "cancellation, s": 5}
# Timed from inside, which leaves out Docker's own start.
TIMED = 'TIMEFORMAT="%R"; time python -E -s /opt/aces-ci/entrypoint.py >/dev/null'


def cold_build() -> float:
    started = time.monotonic()
    build_image(IMAGE, "--no-cache")
    return time.monotonic() - started


def scans(folder: Path) -> list[tuple[float, int]]:
    """Seconds, git's fetches included, and API requests. The repository is private and the checkout one commit deep."""
    measured = []
    with GitHubServer(folder / "github", private=True) as github:
        project = Project(folder, github)
        copy_examples(project.files, "ticket-check-digit", "service-directory")
        project.push()
        with (project.files / "skills/ticket-check-digit/SKILL.md").open("a") as file:
            file.write("\nAnswer briefly.\n")
        event = project.open_pull()
        for _ in range(RUNS):
            github.requests.clear()
            command = [*project.job(event).container_command(IMAGE, "--entrypoint=bash"), "-c", TIMED]
            ran = subprocess.run(command, check=True, capture_output=True, text=True)
            measured.append((float(ran.stderr.split()[-1]), len(github.requests)))
    return measured


def cancellation(folder: Path) -> float:
    """From the runner's signal, with trials under way, until the action has removed their sandboxes and ended."""
    asked = threading.Event()
    with GitHubServer(folder / "github") as github, ModelServer(fault=lambda *_: asked.set() or "hang") as model:
        project = Project(folder, github)
        copy_examples(project.files, "ticket-check-digit")
        project.inputs = {"model": "openai/any", "base_url": f"{model.url}/v1", "build_network": "host"}
        job = project.job(project.open_pull("run-live-eval"), rubric=False)
        with subprocess.Popen(job.container_command(IMAGE), stdout=subprocess.DEVNULL) as client:
            asked.wait(120)
            started = time.monotonic()
            client.send_signal(signal.SIGINT)
        if client.returncode != 130:
            raise SystemExit(f"The action ended with {client.returncode}, so it was not cancelled.")
        return time.monotonic() - started


def main() -> None:
    build = cold_build()
    with tempfile.TemporaryDirectory() as folder:
        walls, requests = zip(*scans(Path(folder, "scan")), strict=True)
        cancelled = cancellation(Path(folder, "cancel"))
    subprocess.run(["docker", "rmi", IMAGE], check=True, capture_output=True)
    figures = [build, statistics.median(walls), max(requests), cancelled]
    for (name, target), figure in zip(TARGETS.items(), figures, strict=True):
        print(f"{name:30} {figure:6.3g}   target {target:<3} {'met' if figure <= target else 'MISSED'}")


if __name__ == "__main__":
    main()
