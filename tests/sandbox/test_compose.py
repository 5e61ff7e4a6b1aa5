import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.errors import CannotEvaluate
from aces_ci.sandbox.compose import USED_KEYS, read_services
from aces_ci.settings import Settings
from tests.support.sandbox import files


def read(text, granted=()):
    return read_services(files({"compose.yaml": text, "Dockerfile": "FROM a"}), Settings(secrets=list(granted)))


def test_services_start_after_what_they_depend_on(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "a test password")
    text = """\ufeffx-common: &common {image: a, restart: always}
services:
  web: {<<: *common, depends_on: {db: {condition: service_healthy}}, ports: [{target: 80}, "53/udp"], command: a "b c"}
  db: {<<: *common, environment: {DB_PASSWORD: , DEBUG: true, COST: $$5}, volumes: ["data:/var/db"], expose: [5432]}
volumes: {data: }
"""
    db, web = read(text.replace("\n", "\r\n"), ["DB_PASSWORD"])
    assert db.config["environment"] == {"DB_PASSWORD": "a test password", "DEBUG": "true", "COST": "$5"}
    assert db.ports == (5432,)
    assert web.ports == (80,)
    assert web.config["command"] == ["a", "b c"]


@pytest.mark.parametrize(
    ("services", "message"),
    [
        *((f"a: {{image: a, {key}: x}}", f"`{key}` is not allowed") for key in ("privileged", "network_mode", "pid")),
        *((f"a: {{image: a, {key}: x}}", f"`{key}` is not allowed") for key in ("cap_add", "env_file", "extends")),
        ("main: {image: a}", "`image` is not allowed for `main`"),
        ("a: {image: a, volumes: ['./data:/data']}", "./data is a host path"),
        ("a: {image: a, volumes: [{type: bind, source: /srv, target: /srv}]}", "/srv is a host path"),
        ("a: {build: ../..}", "builds must stay"),
        ("a: {build: {network: host}}", "`network` is not allowed"),
        ("a: {command: x}", "needs an `image` or a `build`"),
        ("a: {image: a, depends_on: [b]}", "b, which is not a service"),
        ("a: {image: a, depends_on: [a]}", "circle"),
        ("a: {image: a, depends_on: {b: {condition: service_completed_successfully}}}, b: {image: a}", "runs once"),
        ("a: {image: a, expose: [80]}, b: {image: a, ports: ['1:80']}", "two services use port 80"),
        ("a: {image: a, volumes: ['v:/a']}, b: {image: a, volumes: ['v:/b']}", "cannot share the volume v"),
        ("a: [1]", "wrong form"),
        ("a: {", "invalid YAML"),
    ],
)
def test_what_cannot_be_run_safely_is_refused_with_the_file(services, message):
    with pytest.raises(CannotEvaluate, match=f"evals/environment/compose.yaml.*{message}"):
        read(f"services: {{{services}}}")


@pytest.mark.parametrize("arguments", ["[SHOP_TOKEN]", "{A: '${SHOP_TOKEN}'}"])
def test_a_secret_never_enters_a_build(arguments, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a test token")
    with pytest.raises(CannotEvaluate, match="no secret may enter"):
        read(f"services: {{a: {{build: {{args: {arguments}}}}}}}", ["SHOP_TOKEN"])


KEYS = st.sampled_from(sorted(USED_KEYS | {"context", "args", "test", "target", "source", "dockerfile"}))
SCALARS = st.none() | st.booleans() | st.integers() | st.text("a.:/=${}' 1", max_size=6)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.sampled_from(sorted(USED_KEYS)), VALUES, max_size=2))
def test_any_value_is_read_or_refused_cleanly(fields):
    with contextlib.suppress(CannotEvaluate):
        [service] = read(json.dumps({"services": {"a": {"image": "a"} | fields}}))
        assert service.host.keys() == {"read_only", "tmpfs"}
        assert all(isinstance(each, str) for each in [*service.host["tmpfs"], *service.health])
