"""Checks that read a skill and never run it."""
