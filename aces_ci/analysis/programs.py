"""The old name of `scripts.find_script_hazards`."""

from aces_ci.analysis.scripts import find_script_hazards as find_program_hazards

__all__ = ["find_program_hazards"]
