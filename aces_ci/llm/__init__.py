"""Model providers, and the budget they spend."""
