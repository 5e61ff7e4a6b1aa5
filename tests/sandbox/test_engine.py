"""What is asked of Podman, which serves Docker's API with differences. A loopback server stands in for it."""

import json

import pytest

from aces_ci.errors import CannotEvaluate
from aces_ci.evals.case import Environment
from aces_ci.sandbox.engine import Engine
from tests.support.sandbox import files, trial

# Podman answers any other option with "unknown mount option".
PODMAN_TMPFS_OPTIONS = {"rw", "ro", "exec", "noexec", "suid", "nosuid", "size", "mode", "tmpcopyup", "notmpcopyup", "U"}


@pytest.fixture
def pose_as(site, monkeypatch):
    def pose_as(component):
        version = {"ApiVersion": "1.41", "Components": [{"Name": component}]}
        pages = {"/version": version, "/v1.41/version": version, "/v1.41/info": {"NCPU": 2, "MemTotal": 2**32}}
        pages["/v1.41/containers/json"] = []
        site.pages = {path: ("application/json", json.dumps(page).encode()) for path, page in pages.items()}
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{site.address}")

    return pose_as


def test_podman_gets_only_tmpfs_options_that_it_takes(pose_as):
    pose_as("Podman Engine")
    options = Engine(threads=1).tmpfs_options(megabytes=16, user=10001).split(",")
    assert {option.partition("=")[0] for option in options} <= PODMAN_TMPFS_OPTIONS
    assert {"U", "notmpcopyup", "nosuid", "size=16m"} <= set(options)


def test_docker_is_told_the_owner_by_number(pose_as):
    pose_as("Engine")
    options = Engine(threads=1).tmpfs_options(megabytes=16, user=10001).split(",")
    assert {"uid=10001", "gid=10001", "nosuid", "size=16m"} <= set(options)


def test_services_are_refused_on_podman_before_any_trial(pose_as):
    pose_as("Podman Engine")
    context = files({"compose.yaml": "services: {shop: {image: shop}}"})
    with pytest.raises(CannotEvaluate, match="service shop needs Docker"):
        trial(environment=Environment(context=context))
