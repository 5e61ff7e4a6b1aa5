"""Everything that talks to GitHub or its runner."""
