"""One change to the data of a suite's file."""

from typing import Any, NamedTuple

from aces_ci.evals.formats.base import Location


class Change(NamedTuple):
    """Sets a key or an item. The index after a list's last item appends."""

    location: Location
    value: Any


def apply_to(document: Any, change: Change) -> Any:
    """Makes the change in place, and returns the object or list that holds it."""
    *path, last = change.location
    parent = document
    for key in path:
        if parent[key] is None:  # a list started with a bare `evals:`
            parent[key] = []
        parent = parent[key]
    if isinstance(parent, list) and last == len(parent):
        parent.append(change.value)
    else:
        parent[last] = change.value
    return parent
