"""A build has a network, so a clone's files choose what it runs only once that is agreed to."""

import re
import shlex
import shutil

import pytest

import aces_ci
from aces_ci import trust
from tests.support.command import aces
from tests.support.files import commit, write
from tests.support.live import live

SKILL = "skills/ports"
BUILT = {
    "Dockerfile": {"evals/environment/Dockerfile": "FROM python:3.12-slim\nRUN sh fetch.sh\n"},
    "compose.yaml": {"evals/environment/compose.yaml": "services: {db: {image: someone/db}}\n"},
    "requirements.txt": {"scripts/requirements.txt": "anything\n"},
    "Harbor task": {
        "evals/harbor/own/instruction.md": "Go.",
        "evals/harbor/own/task.toml": "[environment]\ndocker_image = 'someone/box'\n",
        "evals/harbor/own/tests/test.sh": "true",
    },
}


@pytest.fixture(autouse=True)
def no_docker(monkeypatch, tmp_path):
    """A run that is let through then ends at once, with exit code 3."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


@pytest.fixture
def run(clone, server):
    def run(*arguments, agent="builtin", command="run"):
        return live(clone, server, *arguments, agent=agent, command=command)

    return run


def follow_the_advice(clone, refused):
    (advice,) = re.findall(r"`aces-ci (trust.*?)`", refused.err)
    return aces(clone, *shlex.split(advice))


@pytest.mark.parametrize("source", BUILT)
def test_nothing_is_built_until_it_is_agreed_to(clone, server, run, source):
    write(clone / SKILL, BUILT[source])
    refused = run()
    assert refused.code == 2
    assert source in refused.err
    assert server.requests == []
    assert source in follow_the_advice(clone, refused).out
    assert run().code == 3


def test_every_way_to_a_live_run_asks(clone, server, run):
    write(clone / SKILL, BUILT["Dockerfile"])
    assert run(SKILL, command="stress").code == 2
    assert run("--case", "billing").code == 2
    with pytest.raises(trust.Untrusted, match="Dockerfile"):
        aces_ci.evaluate(SKILL, model="openai/m", base_url=f"{server.url}/v1")


def test_an_agreement_lapses_when_a_file_of_the_build_changes(clone, run):
    write(clone / SKILL, BUILT["Dockerfile"])
    aces(clone, "trust")
    write(clone / SKILL, {"references/more.md": "More."})
    assert run().code == 3
    write(clone / SKILL, {"evals/environment/fetch.sh": "true"})
    assert run().code == 2


def test_the_base_commits_build_needs_agreement_too(clone, run):
    write(clone / SKILL, BUILT["Dockerfile"])
    base = commit(clone)
    shutil.rmtree(clone / SKILL / "evals/environment")
    write(clone / SKILL, {"references/more.md": "More."})
    arguments = ("--base", base, "--live", "--no-rubric")
    refused = run(*arguments, command="check")
    assert "Dockerfile, at the base commit" in refused.err
    follow_the_advice(clone, refused)
    assert run(*arguments, command="check").code == 3


def test_the_advice_finds_a_suite_that_a_flag_names(clone, run):
    write(clone / SKILL, BUILT["Dockerfile"])
    shutil.move(clone / SKILL / "evals", clone / "exam")
    follow_the_advice(clone, run("--evals", "exam"))
    assert run("--evals", "exam").code == 3


@pytest.mark.parametrize("flags", [["--trust"], ["--build-network", "none"]])
def test_a_flag_is_the_callers_own_choice(clone, run, flags):
    write(clone / SKILL, BUILT["Dockerfile"])
    assert run(*flags).code == 3


def test_a_run_that_builds_nothing_needs_no_agreement(clone, run):
    write(clone / SKILL, BUILT["requirements.txt"])
    assert run("--dry-run").code == 0
    assert run(agent="inline").code == 0
    write(clone / SKILL, {"evals/grader.py": "pass"})
    assert run(agent="inline").code == 2


def test_debians_packages_need_no_agreement(clone, run):
    write(clone / SKILL, {"evals/apt-packages.txt": "pandoc"})
    assert run().code == 3
