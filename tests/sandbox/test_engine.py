"""What is asked of Podman, which serves Docker's API with differences. A loopback server stands in for it."""

import json

import pytest

from aces_ci.sandbox.engine import Engine

# Podman answers any other option with "unknown mount option".
PODMAN_TMPFS_OPTIONS = {"rw", "ro", "exec", "noexec", "suid", "nosuid", "size", "mode", "tmpcopyup", "notmpcopyup", "U"}


@pytest.fixture
def engine_named(site, monkeypatch):
    def connect(component):
        version = {"ApiVersion": "1.41", "Components": [{"Name": component}]}
        pages = {"/version": version, "/v1.41/version": version, "/v1.41/info": {"NCPU": 2, "MemTotal": 2**32}}
        site.pages = {path: ("application/json", json.dumps(page).encode()) for path, page in pages.items()}
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{site.address}")
        return Engine(threads=1)

    return connect


def test_podman_gets_only_tmpfs_options_that_it_takes(engine_named):
    options = engine_named("Podman Engine").tmpfs_options(megabytes=16, user=10001).split(",")
    assert {option.partition("=")[0] for option in options} <= PODMAN_TMPFS_OPTIONS
    assert {"U", "notmpcopyup", "nosuid", "size=16m"} <= set(options)


def test_docker_is_told_the_owner_by_number(engine_named):
    options = engine_named("Engine").tmpfs_options(megabytes=16, user=10001).split(",")
    assert {"uid=10001", "gid=10001", "nosuid", "size=16m"} <= set(options)
