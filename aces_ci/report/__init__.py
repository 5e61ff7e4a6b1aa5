"""The forms that a Report takes."""
