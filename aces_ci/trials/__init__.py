"""Pairing, rounds and the trial store."""
