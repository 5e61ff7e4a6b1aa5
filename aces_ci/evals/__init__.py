"""Cases and their dialects."""
