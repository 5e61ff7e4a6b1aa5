"""The runner's side of a step: its user, inputs, log, outputs and summary."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from aces_ci.redaction import redact
from aces_ci.report import escape

DOCKER_SOCKET = Path("/var/run/docker.sock")


def become_runner_user() -> None:
    """Gives up root, whose files would break the next job on a self-hosted runner.

    Doing so at the start holds even if the process is killed, where a final `chown` would not.
    """
    outputs = os.environ.get("GITHUB_OUTPUT")
    if os.geteuid() != 0 or not outputs or not Path(outputs).exists():
        return
    owner = Path(outputs).stat()
    if owner.st_uid != 0:
        os.setgroups([DOCKER_SOCKET.stat().st_gid] if DOCKER_SOCKET.exists() else [])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)


def inputs() -> dict[str, str]:
    """Reads the inputs, by their names in action.yml. The runner passes an absent input as empty text."""
    return {
        name.removeprefix("INPUT_").lower().replace("_", "-"): value.strip()
        for name, value in os.environ.items()
        if name.startswith("INPUT_") and value.strip()
    }


def temporary_folder() -> Path:
    """Finds the folder that later steps know as `runner.temp`. Older runners name it without mounting it."""
    folder = os.environ.get("RUNNER_TEMP", "")
    return Path(folder if folder and Path(folder).is_dir() else tempfile.gettempdir())


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Keeps the runner from taking anything printed meanwhile, even by a library, as a command."""
    # The runner reads the two streams in no set order, so they become one.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def log(text: str) -> None:
    """Prints text with its lines and indents, but no command."""
    print(escape.visible(escape.without_commands(redact(click.unstyle(text)))), flush=True)


def annotate(level: str, message: str, **properties: str | int) -> None:
    listed = ",".join(f"{name}={_escaped_property(str(value))}" for name, value in properties.items())
    command = f"{level} {listed}" if listed else level
    print(f"::{command}::{_escaped(message)}", flush=True)


def _escaped_property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")


def _escaped(text: str) -> str:
    return escape.terminal(redact(text)).replace("%", "%25")


def set_outputs(outputs: dict[str, str]) -> None:
    """Sets the step's outputs. Values are one line each, so none can start another output."""
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
