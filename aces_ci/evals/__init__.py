"""Cases, and the readers of each tool's format."""
