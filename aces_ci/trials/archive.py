from aces_ci.results.archive import load, save

__all__ = ["load", "save"]
