import asyncio

import pytest

from aces_ci.sandbox.containers import capacity_for
from tests.support.sandbox import Moves, builtin, docker

GB = 2**30


def capacity():
    async def ask():
        async with builtin(Moves()) as agent:
            return await agent.sandboxes.capacity()

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("memory", "cpus", "expected"), [(GB, 8, 4), (8 * GB, 4, 15), (64 * GB, 2, 24), (64 * GB, 16, 48)]
)
def test_capacity_follows_whichever_of_memory_and_processors_is_shorter(memory, cpus, expected):
    assert capacity_for(memory, cpus) == expected


@pytest.mark.docker
def test_capacity_comes_from_the_engine():
    memory, cpus = docker("info", "--format", "{{.MemTotal}} {{.NCPU}}").split()
    assert capacity() == capacity_for(int(memory), int(cpus))


def test_an_absent_engine_gives_the_lowest_capacity(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    assert capacity() == 4
