"""What a command or script does, and what a secret looks like. Scans and grading both ask here."""
