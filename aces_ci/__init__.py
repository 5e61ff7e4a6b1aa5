"""A CI gate for Agent Skills. Each name is imported on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from aces_ci.api import evaluate as evaluate
    from aces_ci.api import evaluate_async as evaluate_async
    from aces_ci.api import scan as scan
