"""Hosted models, through pydantic-ai's model layer. It is slow to import, so only a first call does."""
