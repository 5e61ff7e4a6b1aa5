"""Times the action's cold build, pull requests of several sizes in its container, and a cancellation.

Needs Docker. From the repository's root: python -m benchmarks.action
"""

import itertools
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.catalogs import make_catalog
from benchmarks.interfaces import IMAGE, measure_in_container
from benchmarks.measure import Counting, against, show
from tests.support.github_server import GitHubServer
from tests.support.live import copy_examples
from tests.support.model_server import ModelServer
from tests.support.runner import Project, build_image

RUNS = 7


def cold_build() -> float:
    started = time.monotonic()
    build_image(IMAGE, "--no-cache")
    return time.monotonic() - started


def pull_request(folder, skills, edited, *labels, runs=RUNS):
    """The median run and its API requests. The repository is private, and git's fetches are included."""
    with GitHubServer(folder / "github", private=True) as github, ModelServer(Counting()) as model:
        project = Project(folder, github)
        copy_examples(make_catalog(project.files, skills - 1), "ticket-check-digit")
        project.push()
        for file in sorted(project.files.glob("skills/*/SKILL.md"), reverse=True)[:edited]:
            file.write_text(f"{file.read_text()}\nAnswer briefly.\n")
        if labels:
            project.inputs = {"agent": "inline", "model": "openai/gpt-5.5", "base_url": f"{model.url}/v1"}
            project.inputs |= {"max_trials": 100_000, "exclude": "ticket-check-digit"}  # `inline` cannot run its script
        event, measured = project.open_pull(*labels), []
        for _ in range(runs):
            github.requests.clear()
            measured.append((measure_in_container(project.job(event), model), len(github.requests)))
    return sorted(measured)[runs // 2]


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
    against("cold build, seconds", cold_build(), 20)
    with tempfile.TemporaryDirectory() as temporary:
        folders = (Path(temporary, str(number)) for number in itertools.count())
        small, requests = pull_request(next(folders), 6, 1)
        show("scans, 1 of 6 skills edited", small)
        against("  seconds", small.seconds, 1)
        against("  API requests", requests, 6)
        for skills, edited in ((60, 1), (600, 1), (6, 6), (60, 60)):
            show(f"scans, {edited} of {skills} skills edited", pull_request(next(folders), skills, edited, runs=3)[0])
        for skills in (6, 60):
            live, _ = pull_request(next(folders), skills, skills, "run-live-eval", runs=1)
            show(f"rubric and live run, {skills} edited skills", live)
        against("cancellation, seconds", cancellation(next(folders)), 5)
    subprocess.run(["docker", "rmi", IMAGE], check=True, capture_output=True)


if __name__ == "__main__":
    main()
