"""Reads the documents and images that agents produce. The parsers run only in `worker`'s process."""
