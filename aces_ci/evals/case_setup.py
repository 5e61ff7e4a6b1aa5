"""Reads how a case prepares its workspace. Mistakes raise `ValueError`, and the caller adds where."""

from aces_ci.evals.fields import Fields, as_list
from aces_ci.evals.formats.registry import SETUP_KEYS


def read_setup(fields: Fields) -> tuple[str, ...]:
    """Gives the shell commands in `setup`, or under `commands` in an object that describes the workspace."""
    lists = [fields.get("setup_commands")]
    if not isinstance(fields.get("setup"), dict):
        lists.append(fields.get("setup"))
    lists += [fields[key].get("commands") for key in SETUP_KEYS if isinstance(fields.get(key), dict)]
    commands = [command for written in lists if written for command in as_list(written)]
    if not all(isinstance(command, str) and "\0" not in command for command in commands):
        raise ValueError("write `setup` as a list of shell commands, each in quotes")
    return tuple(commands)
