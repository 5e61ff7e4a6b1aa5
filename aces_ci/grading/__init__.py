"""From a trajectory to its metrics."""
