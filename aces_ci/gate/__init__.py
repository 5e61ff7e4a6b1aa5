"""Intervals and verdicts. Pure: no I/O."""
