"""One reader for each tool's format of cases."""
