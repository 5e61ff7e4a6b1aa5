"""Finds harmful acts in a script, with the reader for its language."""

from aces_ci.analysis.file_use import inline_program
from aces_ci.analysis.hazards import Hazard, find_hazards
from aces_ci.analysis.pattern_reader import find_pattern_hazards
from aces_ci.analysis.python_reader import find_python_hazards
from aces_ci.analysis.shell import Command, commands

PROGRAM_LANGUAGES = ("python", "javascript", "ruby")


def find_script_hazards(source: str, language: str) -> list[Hazard]:
    """Reads a language with no reader of its own as shell. Raises `UsageError` for a script too tangled to check."""
    if language == "python":
        return find_python_hazards(source)
    if language in PROGRAM_LANGUAGES:
        return find_pattern_hazards(source, language)
    parsed = commands(source)
    hazards = [hazard for _, hazard in find_hazards(parsed)]
    return hazards + [hazard for command in parsed for hazard in inline_hazards(command)]


def inline_hazards(command: Command) -> list[Hazard]:
    """Returns the hazards of `python -c ...`, or of a program in a here-document."""
    language, source = inline_program(command) or ("", "")
    if language not in PROGRAM_LANGUAGES:
        return []
    return [hazard._replace(line=command.line) for hazard in find_script_hazards(source, language)]
