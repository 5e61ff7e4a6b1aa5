import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from docker import from_env

from aces_ci.agents.base import TrialInput
from aces_ci.errors import CannotEvaluate, TrialLost
from aces_ci.evals.case import Environment
from aces_ci.sandbox.containers import LABEL, docker_problem
from tests.support.sandbox import Moves, builtin, containers, docker, files, outputs, trial, wait_until_gone

pytestmark = pytest.mark.docker

SIDECAR = files({"compose.yaml": "services: {idle: {image: 'python:3.12-slim', command: sleep 600}}"})
HANGING_RUN = """
import asyncio
from tests.sandbox.test_faults import *

async def main():
    async def announce():
        print(agent.sandboxes.run_id, flush=True)
        return "sleep 600"
    async with builtin(Moves(announce)) as agent:
        await agent.run(TrialInput("Go.", environment=Environment(context=SIDECAR)))
asyncio.run(main())
"""


def test_a_fork_bomb_costs_one_trial():
    bomb = "python3 -Sc 'import os, time\nwhile os.fork(): pass\ntime.sleep(600)'"
    output = trial("touch before", bomb, environment=Environment(cpus=1))
    assert output.ending == "out_of_memory"
    assert list(output.files) == ["before"]


def test_a_memory_hog_is_an_outcome():
    output = trial("touch before; python3 -c 'b\"x\" * 2**30'", environment=Environment(memory_mb=128))
    assert output.ending == "out_of_memory"
    assert list(output.files) == ["before"]


def test_files_that_fill_the_memory_are_an_outcome_even_if_the_sandbox_dies():
    fill = "cat /dev/zero >/tmp/fill & " * 8 + "wait; for i in $(seq 99); do cat /dev/zero >>/tmp/fill; done"
    output = trial(fill, environment=Environment(memory_mb=64))
    assert output.ending == "out_of_memory"
    assert output.trajectory.steps[2].tool_calls[0].arguments == {"command": fill}


def test_a_full_disk_is_the_trials_own_problem():
    output = trial("cat /dev/zero >fill", environment=Environment(storage_mb=16))
    assert "No space left" in outputs(output)[0]
    assert output.files["fill"].size == 16 * 2**20
    assert output.files["fill"].text is None


def test_flooded_output_is_cut_and_a_background_job_does_not_hold_the_call():
    output = trial("echo first; yes", "seq 1000000", "sleep 600 & echo started")
    flood, long, started = outputs(output)
    assert output.ending == "finished"
    assert started == "started"
    assert flood.startswith("first")
    assert "bytes left out" in flood
    assert long.endswith("\n1000000")
    assert len(flood) < 31_000 > len(long)


def test_links_pipes_and_odd_names_are_listed_and_never_read():
    output = trial("ln -s ~/.aws/credentials link; ln -s / root; ln -s loop loop; mkfifo pipe; touch $'bad\\xff'")
    texts = {path: file.text for path, file in output.files.items()}
    assert texts == {"link": None, "root": None, "loop": None, "pipe": None, "bad\\xff": ""}


def test_killing_every_process_does_not_end_the_sandbox():
    output = trial("for name in INT TERM KILL STOP; do kill -$name 1; done; kill -9 -1", "echo alive")
    assert outputs(output)[1] == "alive"


def test_a_dead_sandbox_is_a_lost_trial():
    async def run():
        async def kill():
            docker("kill", *containers(agent.sandboxes.run_id))
            return "true"

        async with builtin(Moves(kill)) as agent:
            await agent.run(TrialInput("Go."))

    with pytest.raises(TrialLost, match="sandbox died"):
        asyncio.run(run())


@pytest.mark.parametrize("moment", ["starting", "running"])
def test_cancellation_removes_every_sandbox(moment):
    async def run():
        async def announce():
            running.set()
            return "sleep 600"

        async def trials():
            async with builtin(Moves(announce)) as agent:
                run_ids.append(agent.sandboxes.run_id)
                await agent.prepare(TrialInput("Go."))
                started.set()
                await asyncio.gather(*(agent.run(TrialInput("Go.")) for _ in range(3)))

        started, running = asyncio.Event(), asyncio.Event()
        task = asyncio.create_task(trials())
        await (started if moment == "starting" else running).wait()
        await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    run_ids = []
    asyncio.run(run())
    assert containers(run_ids[0]) == []


def test_a_killed_run_leaves_no_container():
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", HANGING_RUN], cwd=root, stdout=subprocess.PIPE, text=True) as process:
        run_id = process.stdout.readline().strip()
        running = containers(run_id)
        process.send_signal(signal.SIGKILL)
    assert len(running) == 3
    assert wait_until_gone(f"{LABEL}={run_id}")


def test_an_engine_that_goes_away_loses_the_trial_then_stops_the_run(monkeypatch):
    engine_socket = from_env().api._custom_adapter.socket_path
    writers = []

    async def pour(reader, writer):
        writers.append(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_unix_connection(engine_socket)
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    async def run(path):
        async def unplug():
            server.close()
            for writer in writers:
                writer.transport.abort()
            return "true"

        server = await asyncio.start_unix_server(relay, path)
        async with builtin(Moves(unplug)) as agent:
            with pytest.raises(TrialLost, match="sandbox died"):
                await agent.run(TrialInput("Go."))
            with pytest.raises(CannotEvaluate, match=r"Docker is not available.*Start Docker"):
                await agent.run(TrialInput("Go."))
        return agent.sandboxes.run_id

    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as environment:
        environment.setenv("DOCKER_HOST", f"unix://{folder}/engine")
        run_id = asyncio.run(run(os.fspath(Path(folder, "engine"))))
    assert wait_until_gone(f"{LABEL}={run_id}")


def test_no_engine_is_reported_with_the_remedy(monkeypatch, tmp_path):
    assert docker_problem() is None
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    assert "--agent inline" in docker_problem()
