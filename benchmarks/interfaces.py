"""The three ways in. Each runs a workload once, and gives what that took and the JSON that came out."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import ACES, LAUNCHER, PYTHON, Counting, Run, measure
from tests.support.files import commit
from tests.support.github_server import GitHubServer
from tests.support.runner import Project

IMAGE = "aces-ci-action:benchmark"


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    usual: int
    """How many units people usually have."""
    add: Callable[[Path, int], object]
    """Writes that many into a repository, as a pull request would."""
    count: Callable[[dict], int]
    """Counts what the output shows was handled, so that a run that failed cannot look fast."""
    interfaces: tuple[str, ...] = ("command", "Python", "action")
    live: dict | None = None
    """The settings of a live run. None for a scan."""
    arguments: Callable[[Path], list] | None = None
    """Those of the command, where it is not a bare `scan` or `run`."""
    on_main: Callable[[Path, int], object] | None = None
    """Writes what the repository held before."""
    expected: int | None = None
    """What `count` must give, where that is not the size."""
    model: Callable[[], Counting] = Counting

    def settings(self, server):
        if self.live is None:
            return {}
        return {"model": "openai/gpt-5.5", "base_url": f"{server.url}/v1", "max_trials": 100_000, **self.live}


def through_the_command(workload, size, folder, server):
    _fill(folder, workload, size)
    arguments = ["scan"] if workload.live is None else ["run"]
    if workload.arguments:
        arguments = workload.arguments(folder)
    for name, value in workload.settings(server).items():
        flag = f"--{name.replace('_', '-')}"
        arguments += [flag] if value is True else [flag, value]
    run = measure([*ACES, *arguments, "--format", "json"], folder, server)
    return run, json.loads(run.output)


def through_python(workload, size, folder, server):
    _fill(folder, workload, size)
    call = "scan()" if workload.live is None else f"evaluate('.', output='.aces/run', **{workload.settings(server)})"
    run = measure([PYTHON, "-c", f"import aces_ci; print(aces_ci.{call}.model_dump_json())"], folder, server)
    return run, json.loads(run.output)


def through_the_action(workload, size, folder, server):
    with GitHubServer(folder / "github", private=True) as github:
        project = Project(folder, github)
        if workload.on_main:
            workload.on_main(project.files, size)
            project.push()
        workload.add(project.files, size)
        event = project.open_pull() if workload.live is None else project.open_pull("run-live-eval")
        job = project.job(event, rubric=False, **workload.settings(server))
        return measure_in_container(job, server), job.report


def measure_in_container(job, server):
    """Times the action from inside its container, which leaves out Docker's own start."""
    command = job.container_command(IMAGE, "--entrypoint=python")
    inside = ["-S", "-c", LAUNCHER, "/github/home/figures", "python", "-E", "-s", "/opt/aces-ci/entrypoint.py"]
    ran = subprocess.run([*command, *inside], check=True, capture_output=True, text=True)
    code, *used = json.loads((job.temp / "_github_home/figures").read_text())
    if code not in (0, 1):
        raise SystemExit(f"The action exited with {code}:\n{ran.stdout[-2000:]}")
    return Run(*used, server.model.calls, server.model.tokens, ran.stdout)


def _fill(folder, workload, size):
    if workload.on_main:
        workload.on_main(folder, size)
    commit(folder)
    workload.add(folder, size)


INTERFACES = {"command": through_the_command, "Python": through_python, "action": through_the_action}
