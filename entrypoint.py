"""What the action's container runs."""

from aces_ci import process

process.run("aces_ci.action")
