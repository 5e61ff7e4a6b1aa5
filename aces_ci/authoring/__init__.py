"""Writing, refining and calibrating evals."""
