"""The keyless demo and its scripted model."""
