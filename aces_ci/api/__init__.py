"""The Python API. `aces_ci` exports its names."""
