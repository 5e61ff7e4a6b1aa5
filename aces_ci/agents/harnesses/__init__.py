"""Agents that run their own loop in a sandbox. Each has a file that drives it, and one that reads its log."""
