"""Reads the arguments that `scan` and `evaluate` share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aces_ci.errors import UsageError
from aces_ci.llm.model import Model

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class ModelArgument(NamedTuple):
    """A hosted model's name, the caller's own model, or neither."""

    name: str | None = None
    own: Model | None = None

    @classmethod
    def of(cls, given: str | Model | None) -> "ModelArgument":
        if given is None or isinstance(given, str):
            return cls(name=given)
        if not hasattr(given, "complete"):
            raise UsageError("A model is a name, or an object with `name` and `complete`. See `aces_ci.FunctionModel`.")
        return cls(own=given)


def as_paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [Path(path) for path in listed]
